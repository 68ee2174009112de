"""The commonest words that say nothing of a topic. Words such as "why" and "when" name a kind of question."""

_ENGLISH = """a about after all also am an and any are aren as at be because been before being both but by can cannot
could couldn did didn do does doesn don each for from get got had has have he hello her here hers hi him his i if in
into is isn it its just like may me might more most much must my need no nor not now of off on only or other our out
over please shall she should so some such than thank thanks that the their them then there these they this those to
too under up us very want was wasn we were what which while will with won would yes you your"""
_OTHERS = """aber alle als auch auf aus bei beim bin bitte das dass dem den der des die diese diesem diesen
dieser dieses durch ein eine einem einen einer eines es
für gab gibt habe haben hallo hat hatte ich ihr ihre im ist kann können man
mein meine meinem meinen meiner mich mir mit nach nicht noch nur oder sein seine sich sie sind über um und unter vom
von vor war waren welche welchem welchen welcher welches wer werden wie wir wird wurde wurden zu zum zur
au aux avec bonjour ce ces cette dans de du elle est et été être il je la le les leur ma mais merci mes mon ne nous ont
ou par pas plus pour que quel quelle quelles quels qui ses son sont sur un une votre vous
como con cuál cuáles del el en era esta está este fue gracias hay hola las los más mi mis para pero por puedo qué se
sin sobre sus una uno
com dos foi mais meu minha não olá pela pelo qual são seu sua uma você
che ciao degli dei della delle di gli mia mio nel nella non per quale sono
aan dat een heb heeft het ik maar met mijn naar niet ook van voor wat welke zijn
был была было были все для его если или как какая какие какой меня мне мой моя они при так что это"""

ENGLISH = frozenset(_ENGLISH.split())
NOT_ENGLISH = frozenset(_OTHERS.split())
FUNCTION_WORDS = ENGLISH | NOT_ENGLISH
CHINESE = "的了是在和与吗呢吧啊我你他她它们这那哪什么被把也都就请"
