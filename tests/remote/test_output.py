def test_the_service_maps_the_primary_and_a_worker_the_candidate_once_each(app, start_worker, settled):
    shadow, answer = app("""
        def candidate(question):
            yield from ("new", question)

        shadow = remote(candidate, output="+".join)

        @shadow.wrap
        def answer(question):
            yield from ("old", question)
    """)
    assert list(answer("q")) == ["old", "q"]
    shadow.close()
    start_worker()
    assert [run.output for run in settled()[1][0].runs] == ["old+q", "new+q"]
