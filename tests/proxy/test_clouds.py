from tests.llm.clients import ask
from tests.llm.clouds import as_cloud, cloud_client


def test_the_proxy_mirrors_claude_on_bedrock_and_vertex(start_proxy, provider):
    proxy = start_proxy(as_cloud(provider).url)
    bedrock, vertex = cloud_client("Bedrock", proxy.url), cloud_client("Vertex", f"{proxy.url}/v1")
    assert ask(bedrock, "anthropic", "Hi", model="arn:aws:bedrock:r:1:profile/old").endswith("profile/old")
    assert ask(vertex, "anthropic", "Hi", stream=True) == "Grüße from old"
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 5, "messages": [{"role": "user", "content": "Hi"}]}
    assert proxy.http.post("/model/old/invoke-with-response-stream", json=body).status_code == 200
    proxy.http.post("/model/amazon.titan-embed-text-v2:0/invoke", json={"inputText": "Hi"})
    ledger, records = proxy.stop()
    assert ledger.excluded == {"unsupported_route": 1}
    assert sorted(each["input"]["model"] for each in records) == ["arn:aws:bedrock:r:1:profile/old", "old", "old"]
    assert all(each["primary"]["output"].endswith("old") for each in records)
    assert [each["candidates"][0]["output"] for each in records] == ["Grüße from new"] * 3
    versions = [each.json["anthropic_version"] for each in provider.seen if each.path == "/model/new/invoke"]
    assert "bedrock-2023-05-31" in versions
