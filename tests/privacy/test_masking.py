import base64
import json
import re
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.actions.tape import Tape
from shadowlane.diffing.diff import diff
from shadowlane.privacy.applying import redacted
from shadowlane.privacy.masking import masked, masked_data
from shadowlane.privacy.masks import MASK, mask
from shadowlane.record import ToolStep, fingerprint
from shadowlane.store.rows import to_row
from shadowlane.store.sql import SqlStore, insert_rows
from tests.privacy.records import as_json, full_of, record

PASSWORD, TOKEN, KEY = "hunter2!", "9f8e7d6c5b4a39281706f5e4", "sk-proj-" + "Ab12Cd34" * 3
NAMES = """password Password db_pass PGPASSWORD newPassword password2 password_confirmation passphrase pw api_key apiKey
APIKey X-API-Key x-goog-api-key OPENAI_API_KEY client_secret aws_secret_access_key privateKey Ocp-Apim-Subscription-Key
token access_token refreshToken GITHUB_TOKEN X-Auth X-Auth-Token Authorization proxy-authorization Cookie credentials
API_KEY_STAGING api_key_override password_raw password_repeat privkey pwd session_key authorization
client_assertion code_verifier codeVerifier secret_id"""
# In each, @P stands for a password, @T for a token and @K for a key with a known prefix.
TEXTS = [
    "429 for url: https://example.com/v1?key=@T&page=2",
    "https://example.com/a?b=1&amp;access_token=@T&amp;sig=@T",
    r"https://example.com/a?b=1\u0026key=@T",
    "next=https%3A%2F%2Fexample.com%2F%3Fapi_key%3D@T%26page%3D2",
    "postgresql://app:@P@db/shop and redis://:@P@cache:6379 and https://@T@example.com/a.git",
    "app:@P@tcp(db:3306)/shop",
    "host=db user=app password=@P sslmode=require",
    "Server=db;User Id=app;Password=@P;Encrypt=true",
    "Driver={SQL};Pwd={@P};",
    "GET /\r\nAuthorization: Bearer @T\r\nCookie: sid=@T; other=@P\r\nAccept: */*",
    "curl -H 'X-Api-Key: @T' --password @P, with Bearer @T.",
    "Login(user='anna', password='@P') failed: {'api_key': '@T'} [('Authorization', 'Basic @T')]",
    'Cut short: {"body": "{\\"password\\": \\"@P\\"}", "token": "@T',
    '{"user":"anna","password":"@P","headers":[["X-Api-Key","@T"]]}',
    "db:\n  password: @P\nexport HF_TOKEN=@T",
    "<login><password>@P</password></login> or curl -u anna:@P https://example.com",
    "Incorrect API key provided: @K.",
    "smtp://anna@example.com:@P@smtp.example.com:587",
    "Command '['false', '--password', '@P', '--token', '--all']' failed, as did ['mysql', '-p@P']",
    "API key: @T, api key=@T Secret Key: @P and Incorrect API key provided: @T.",
    "CREATE USER a WITH PASSWORD '@P'; CREATE USER b IDENTIFIED BY '@P'",
    "mysql -uroot -p@P shop",
    "GEMINI_KEY=@T https://example.com/a?X-Goog-Signature=@T",
    "https://example.com/api/run?code=@T&name=a and https://example.com/weather?q=Oslo&appid=@T",
    "grant_type=authorization_code&code=@T&code_verifier=@P&client_assertion=@T",
    "db:\n  password:\n    @P\n  api_key: >-\n    @T\n  secret:\n    '@P'\n",
    "Enter your password:\r\n@P\r\nAPI key\n@T",
    'Cut short: {"password":\n  "@P", "a": ',
    "login --password \\\n  @P\npassword =\n  '@P'",
]


def filled(text, password, token, key):
    return text.replace("@P", password).replace("@T", token).replace("@K", key)


def test_a_field_is_masked_by_its_name_in_any_spelling():
    fields = dict.fromkeys(NAMES.split(), PASSWORD)
    assert [name for name in fields if masked_data({name: PASSWORD}) != {name: mask(PASSWORD)}] == []


@pytest.mark.parametrize("text", TEXTS)
def test_a_text_loses_its_credentials_and_nothing_else(text):
    expected = filled(text, mask(PASSWORD), mask(TOKEN), mask(KEY))
    assert masked_data(filled(text, PASSWORD, TOKEN, KEY)) == expected == masked_data(expected)


def test_pairs_numbers_bytes_and_copies_are_masked():
    def data(secret):
        as_bytes = [base64.b64encode(each.encode()).decode() for each in ("x-api-key", secret, f"password={secret}")]
        return [
            [["Accept", "*/*"], ["Authorization", f"Bearer {secret}"]],
            {"name": "X-Api-Key", "value": secret},
            {"field": "password", "value": secret},
            {"url": "https://example.com", "params": {"key": secret}},
            ["mysql", "--password", secret, f"-p{secret}", "--token", "--all"],
            ["curl", "-u", f"anna:{secret}"],
            {"auth": ["anna", secret]},
            {"cookies": {"sid": secret}},
            [as_bytes[:2], as_bytes[2]],
        ]

    assert list(map(masked_data, data(PASSWORD))) == data(mask(PASSWORD))
    assert masked_data({"password": 1234}) == {"password": mask("1234")}
    stored = masked(record({"password": PASSWORD}, output=f"{PASSWORD} is wrong."))
    assert stored.primary.output == f"{mask(PASSWORD)} is wrong."


@pytest.mark.parametrize(
    ("secret", "place"),
    [
        ("1234#word", lambda each: f"postgresql://app:{each}@db/shop"),
        (TOKEN, lambda each: {"GEMINI_KEY": each, "sendgrid_key": each}),
        ("sunflower", lambda each: [{"headers": {"authorization": each}}, f"Uid=a;Pwd={each};", {"db_pwd": each}]),
        ("sunflower", lambda each: [{"Authorization": each}, ["--password", each]]),
        ("1234/abc", lambda each: f"postgresql://app:{each}@db/shop"),
        ("1234/abc", lambda each: f"https://anna:{each}@example.com/a"),
        ("12/a/b", lambda each: f"amqp://anna.berg:{each}@queue"),
        ("1234/abc", lambda each: f"https://john.doe:{each}@example.com/x"),
        ("1234/ab/c", lambda each: f"https://bob:{each}@example.com/x"),
        ("12#a=b", lambda each: f"postgres://u:{each}@db/x"),
        ("p@ss/word1", lambda each: f"amqp://u:{each}@mq/vh"),
        ("correct horse battery", lambda each: f"Server=x;Password={each};"),
        ("correct horse battery", lambda each: f"Failed: 'Server=x; Pwd = {each}'"),
        ("(correct) horse", lambda each: f"Password={each};User Id=sa"),
        ("hunter2", lambda each: f"A=1; PGPASSWORD={each} psql; B=2 and password={each} host=a;b=c"),
        ("iNgXdkwXVUcpRIks_cKfPw", lambda each: f"https://example.com/back?code={each}"),
        ("1234", lambda each: f"pass-code={each}"),
        ("sunflower", lambda each: {"token": each, "question": "Why?"}),
        ("sunflower", lambda each: [{"token": each, "amount": 2}, {"token": each, "index": "docs"}]),
        ("sunflower", lambda each: {"token": each, "start": "2024-01-01"}),
        ("sunflower", lambda each: {"github_token": each, "headers": {"X-Token": each}, "text": f"token={each}"}),
        ("abcd-1234", lambda each: {"github_token": each}),
        ("sunflower", lambda each: [{"params": {"user": "anna", "pass": each}}, f"/login?pass={each}"]),
        (
            "sunflower",
            lambda each: [
                {"GITHUB_TOKEN": each},
                f"HF_TOKEN={each}",
                ["--token", each],
                f"https://example.com/?token={each}",
            ],
        ),
        ("sunflower", lambda each: f"db:\n  password:\n    {each}\n  user: anna"),
        ("sunflower", lambda each: [{"password": each}, f"No login with {each}.", "sunflowers, a@sunflower.com"]),
        ("hunter2!", lambda each: [{"password": each}, f"密码{each}错误", f"password={each}"]),
        (TOKEN, lambda each: {"api_key": each, "sessions": {each: "anna"}}),
        ("two words 1", lambda each: [{"password": each}, f"password={each}"]),
        (str(uuid.UUID(int=3**80)), lambda each: [{"grant_type": "a", "code": each}, {"secret_id": each}]),
        ("4/0AX4-fWh_3k9Qz-1b", lambda each: f"https://example.com/back?code={each}"),
        ("abc-def", lambda each: [f"Authorization: Bearer {each}", {"authorization": f"Bearer {each}"}]),
    ],
)
def test_a_place_can_make_a_value_a_credential(secret, place):
    assert masked_data(place(secret)) == place(mask(secret))


def test_a_copy_is_masked_in_each_long_list_and_json_text_that_holds_it():
    def data(secret):
        rows = [{"note": "Fine"}] * 9 + [{"note": f"Not {secret}"}]
        text = json.dumps(rows)
        return [rows, [rows] * 9, rows[:9], text, [text] * 9, [f"[a] {secret}"] * 9, {"password": secret}]

    assert masked_data(data(PASSWORD)) == data(mask(PASSWORD))


def test_a_password_does_not_rename_an_argument():
    assert masked_data({"password": "user_id", "user_id": 7}) == {"password": mask("user_id"), "user_id": 7}


@pytest.mark.parametrize("copy", ["Tr0ub4dor%263%21+x", "Tr0ub4dor%263!%20x", "Tr0ub4dor&amp;3! x"])
def test_an_encoded_copy_is_masked(copy):
    password = "Tr0ub4dor&3! x"
    assert masked_data([{"password": password}, f"/login?p={copy}"])[1] == f"/login?p={mask(password)}"


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 100, "token_count": 1234, "tokens": ["password", "reset1"], "eos_token": "<|end_1|>"},
        {"page_token": TOKEN, "nextPageToken": TOKEN, "NextToken": TOKEN, "key": TOKEN, "idempotency_key": TOKEN},
        {"token": "Hello", "author": "anna1990", "has_password": True, "password": "", "prior_authorization": "denied"},
        {"properties": {"password": {"type": "string", "description": "Theirs."}}, "required": ["password", "code"]},
        {"fields": ["password", "address"], "credentials": ["MD", "PhD"], "boarding_pass": "AB1234"},
        {"authorization": {"status": "approved", "amount": 1250}, "prior_authorization": "PA-20391"},
        {"authorization": "Approved by manager", "token": "ETH-USD", "pwd": "/home/anna/project"},
        {"session_key": "chat-0", "role_key": "admin", "service_key": "billing", "cache_key": TOKEN, "a_key": "b2-c3d"},
        {"keywords": ["password", "2fa"], "scores": {"password": 450}, "params": {"key": "user:42"}},
        "Tests pass: 120/125 at https://example.com/?key=reports/2024.csv and ssh://git@example.com:org/repo@v1",
        "docker run --name mysql -p3306:3306, sqlserver://db:1433;user=anna@example.com http://a:80?to=b@example.com",
        ["psql", "--no-password", "db1.example", "Install mysql and then run mkdir -pv a"],
        {"password": None, "question": "What is a password?"},
        "How do I reset my password? Forgot your password: click here. The key: patience. The secret: well-made tea.",
        "def login(password: str, token=None): connect(password=password, api_key=os.environ['KEY'], token=self.token)",
        "https://example.com:8080/a@b?page_token=abc123def&max_tokens=5 https://example.com/sk-hynix-to-buy-2-plants",
        "postgresql://app:${PASSWORD}@db, api_key=<your key>, the bearer responsible, Authorization: Bearer {token}",
        {"trade_secret": "The recipe for the sauce", "credentials": "MD,PhD", "creds": "M.B.B.S.", "token": "USDC"},
        {"SecretId": "prod/db/password", "client_assertion_type": "urn:ietf:jwt-bearer", "code": TOKEN},
        "Use sk-learn-compatible-estimators-v2 or sk-learn-RandomForestClassifier.",
        "https://example.com/?code=SUMMER-SALE-2024&appid=570 and https://example.com/?code=de",
        [[{"token": "running", "tag": "VB"}, {"token": "quickly", "start": 8}], {"token": "running", "lemma": "run"}],
        {"params": {"signature": "Best regards, Anna", "session_id": "chat-42"}, "query": {"pass": "Gotthard"}},
        "/t?code=1Z999AA10123456784 /t?ticket=INC0012345678901234 /t?session_id=42&signature=Best%20regards",
        {"params": {"code": "x=1+2*3/4+abc+def+5"}, "pwd": "/Users/Anna/myProject/src", "token": "/var/run/token"},
        {
            "template_key": "welcomeEmailTemplate",
            "storage_key": f"a/{TOKEN}.pdf",
            "primary_key": str(uuid.UUID(int=3**80)),
        },
        "login --token --some-long-option=1 --password -v; status=200 code=0; https://example.com:7443/@anna",
        "password:\n  min_length: 8\nif not password:\n    return\nif token:\n    count+=1\nPassword\nForgotten",
        "http://api:8080/users/anna@example.com http://localhost:4873/@scope/a oci://hub:5000/app@sha256:ab12",
    ],
)
def test_what_only_resembles_a_credential_is_left_alone(value):
    assert masked_data(value) == value


@pytest.mark.parametrize("text", [KEY, f"https://example.com/?key={TOKEN}"])
def test_no_place_in_a_record_keeps_a_credential_and_redact_sees_none(text):
    seen = []
    stored = redacted(full_of(text), lambda each: seen.append(each) or each)
    assert text[-20:] not in as_json([seen, stored])


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*re.split(r"(\W)", " ".join(TEXTS)), *NAMES.split(), *"=:= ", PASSWORD, TOKEN, KEY])))
def test_masking_again_changes_nothing(pieces):
    text = "".join(pieces)
    once = masked_data([text, {"password": text}, {"Cookie": text}, json.dumps({"note": text})])
    assert masked_data(once) == once


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.sampled_from(TEXTS), min_size=2, max_size=2), st.integers(0, 90), st.integers(0, 90))
def test_what_a_text_names_or_opens_ends_with_that_text(texts, end, start):
    first, second = filled(texts[0], PASSWORD, TOKEN, KEY)[:end], filled(texts[1], "other9?x", TOKEN[::-1], "")[start:]
    for alone, together in zip(
        map(masked_data, (first, second)), masked_data({1: first, 2: second}).values(), strict=True
    ):
        assert together == alone or set(MASK.findall(together)) & set(
            MASK.findall(masked_data(first) + masked_data(second))
        )


def test_a_mask_tells_secrets_apart_and_confirms_no_guess_without_the_key(monkeypatch, tmp_path):
    raw = record({"password": PASSWORD})
    raw = raw.replace(fingerprint=fingerprint(raw.input))
    ours, of_key = masked(raw), mask(KEY)
    assert mask(PASSWORD) != mask(PASSWORD + "!")
    assert ours.fingerprint != raw.fingerprint
    assert (tmp_path / ".state/shadowlane/mask-key").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", (tmp_path / ".state/shadowlane/mask-key").read_text())
    assert masked(raw) == ours
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "another")
    assert masked(raw).input != ours.input
    assert mask(KEY) == of_key


def test_masks_under_two_keys_are_no_evidence_of_a_change(monkeypatch):
    def run(password):
        step = ToolStep(action="login", args={"password": mask(password)})
        return sl.Run(name="run", steps=[step], saw_redacted=True)

    primary = run(PASSWORD)
    assert "changed_write" in diff(primary, run("another")).reasons
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "another")
    assert diff(primary, run(PASSWORD)).reasons == {"redacted"}


def test_a_candidate_with_its_own_copy_of_a_credential_finds_the_stored_call():
    step = ToolStep(action="login", args={"password": PASSWORD}, source="executed", result="in")
    tape = Tape([masked_data(step)], {})
    assert tape.write(step.replace(args={"password": "another"})) is None
    assert tape.write(step).step.result == "in"


def test_the_candidate_gets_the_real_value_and_the_store_only_its_mask(make_shadow, tmp_path, cli):
    seen, path = [], tmp_path / "store.db"
    shadow = make_shadow(lambda password: seen.append(password), store=path, eligible=lambda *_: "x" if seen else None)

    @shadow.wrap
    def login(password):
        sl.tag(token=TOKEN, subject=KEY)
        return password

    for _ in range(2):  # The second is excluded, so the ledger counts its tag.
        assert login(PASSWORD) == PASSWORD
        shadow.flush(30)
    shadow.close()
    export = cli("export", "--all", "--store", path).stdout
    assert seen == [PASSWORD]
    assert not any(each in export for each in (PASSWORD, TOKEN, KEY))
    assert all(mask(TOKEN) in line for line in export.splitlines() if '"record"' in line or '"ledger"' in line)
    assert "erased: 1" in cli("forget", "--subject", KEY, "--store", path).stderr


def echo(password):
    return password


@pytest.mark.parametrize("stored_in_clear", [False, True])
def test_a_record_merges_under_any_key_and_reruns_without_a_difference(stored_in_clear, cli, tmp_path, monkeypatch):
    raw, file = record({"password": PASSWORD}, output=PASSWORD), tmp_path / "records.jsonl"
    file.write_text(as_json(raw))
    monkeypatch.setenv("SHADOWLANE_STORE", str(tmp_path / "store.db"))
    if stored_in_clear:
        with SqlStore(tmp_path / "store.db", create=True) as sql:
            sql.database.write(lambda connection: insert_rows(connection, [to_row(raw)]))
    for key in ("one", "one", "two"):
        monkeypatch.setenv("SHADOWLANE_REDACT_KEY", key)
        cli("import", file)
    cli("rerun", "--candidate", f"{__name__}:echo", "--name", "echo", "--allow-unverified")
    [stored] = [line for line in map(json.loads, cli("export").stdout.splitlines()) if line["kind"] == "record"]
    [run] = stored["candidates"]
    assert MASK.fullmatch(run["output"])
    assert run["output"] == stored["primary"]["output"] == stored["input"]["password"]
    assert run["saw_redacted"] != stored_in_clear


def quotes(password):
    return f"Hello user-1742, it is {PASSWORD}."


def test_a_rerun_hides_what_its_record_hides(cli, tmp_path, monkeypatch):
    raw = record({"password": PASSWORD}, output=quotes(PASSWORD)).replace(subject="user-1742")
    (tmp_path / "records.jsonl").write_text(as_json(raw))
    (tmp_path / "redact.toml").write_text("[redact]")
    monkeypatch.setenv("SHADOWLANE_STORE", str(tmp_path / "store.db"))
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "one")
    config = ("--config", tmp_path / "redact.toml")
    cli("import", tmp_path / "records.jsonl", *config)
    cli("rerun", "--candidate", f"{__name__}:quotes", "--name", "quotes", "--allow-unverified", *config)
    [stored] = [line for line in map(json.loads, cli("export").stdout.splitlines()) if line["kind"] == "record"]
    assert stored["candidates"][0]["output"] == stored["primary"]["output"]
    assert re.fullmatch(r"Hello \[subject:\w+\], it is \[secret:\w+\]\.", stored["primary"]["output"])
