"""The servers that the proxy is measured beside, with the upstream that they share, and the peers of the findings."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
LITELLM = shutil.which(os.environ.get("LITELLM", ""))
SLICE_PEERS = shutil.which(os.environ.get("SLICE_PEERS", ""))  # A Python that has pysubgroup and sliceline.
KEY = "sk-benchmark-" + "0123456789abcdef" * 2
OLD, NEW, CLAUDE = "gpt-4o", "gpt-4o-mini", "claude-haiku-4-5"
REPLY = {
    "id": "c",
    "object": "chat.completion",
    "created": 1,
    "choices": [
        {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "In 30 days. " * 20}}
    ],
    "usage": {"prompt_tokens": 500, "completion_tokens": 60, "total_tokens": 560},
    "model": OLD,
}
CLAUDES_REPLY = {
    "id": "m",
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "Within 30 days. " * 15}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 500, "output_tokens": 60},
    "model": CLAUDE,
}


def nginx(folder, name, servers):
    temporary = "".join(
        f"{kind}_temp_path {folder}/{name}-{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    path = Path(folder, f"{name}.conf")
    path.write_text(
        f"daemon off; pid {folder}/{name}.pid; events {{ worker_connections 4096; }}\n"
        f"http {{ access_log off; keepalive_requests 100000000; {temporary}\n{servers} }}"
    )
    return [NGINX, "-e", "stderr", "-c", path]


def upstream(folder, port):
    """It answers at once, and takes little of the two cores, so that the proxies' own work is what shows."""
    routes = "".join(
        f"location {path} {{ default_type application/json; return 200 '{json.dumps(reply)}'; }}"
        for path, reply in (("/", REPLY), ("/v1/messages", CLAUDES_REPLY))
    )
    return nginx(folder, "upstream", f"server {{ listen 127.0.0.1:{port}; {routes} }}")


def nginx_mirror(folder, port, to):
    onward = 'proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://model'
    return nginx(
        folder,
        "mirror",
        f"upstream model {{ server 127.0.0.1:{to}; keepalive 64; keepalive_requests 100000000; }}"
        f"server {{ listen 127.0.0.1:{port}; location / {{ mirror /shadow; {onward}; }}"
        f"location = /shadow {{ internal; {onward}$request_uri; }} }}",
    )


def litellm(folder, port, to):
    """None unless LITELLM names its command. It has over a hundred dependencies, so it gets its own environment."""
    if not LITELLM:
        return None
    at = {"api_base": f"http://127.0.0.1:{to}/v1", "api_key": "none"}
    models = [
        {"model_name": OLD, "litellm_params": {"model": f"openai/{OLD}", "silent_model": NEW, **at}},
        {"model_name": NEW, "litellm_params": {"model": f"openai/{NEW}", **at}},
    ]
    path = Path(folder, "litellm.yaml")
    path.write_text(json.dumps({"model_list": models, "general_settings": {"master_key": KEY}}))
    offline = ["env", "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_TELEMETRY=False"]
    return [*offline, LITELLM, "--config", path, "--host", "127.0.0.1", "--port", port]


def bare(folder, port, to):
    return [sys.executable, "-c", f"from benchmarks._peers import pass_through; pass_through({port}, {to})"]


def pass_through(port, to):
    import aiohttp
    import uvloop
    from aiohttp import web

    async def application():
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), auto_decompress=False)

        async def forward(request):
            url, body = f"http://127.0.0.1:{to}{request.raw_path}", await request.read()
            async with session.request(request.method, url, headers=request.headers, data=body) as reply:
                return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())

        app = web.Application()
        app.router.add_route("*", "/{path:.*}", forward)
        return app

    web.run_app(application(), host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())


def best_slices(folder):
    """Run by SLICE_PEERS. Each file has a column for each attribute, and `harm`. It gets each peer's first slice."""
    import numpy as np
    import pandas as pd
    import pysubgroup as ps
    from sliceline import Slicefinder

    def by_pysubgroup(table, harm):
        words = [name for name in table if name.startswith("@")]
        space = ps.create_nominal_selectors(table.astype(str), ignore=words)
        space += [ps.EqualitySelector(name, "1") for name in words]
        table = table.astype(str).astype("category").assign(harm=harm)
        task = ps.SubgroupDiscoveryTask(table, ps.NumericTarget("harm"), space, ps.StandardQFNumeric(0.5), 1, depth=2)
        return [each.covers(table) for _, each, _ in ps.BeamSearch().execute(task).results[:1]]

    def by_sliceline(table, harm):
        """It takes only errors that are not negative."""
        finder = Slicefinder(alpha=0.95, k=1, max_l=2, min_sup=8, verbose=False).fit(table.values, harm.clip(0))
        return list(finder.transform(table.values).T[:1]) if len(finder.top_slices_) else []

    for path in sorted(Path(folder).glob("*.npz")):
        columns, found = dict(np.load(path)), {}
        harm, table = columns.pop("harm"), pd.DataFrame(columns)
        for name, search in (("pysubgroup", by_pysubgroup), ("sliceline", by_sliceline)):
            started = time.process_time()
            rows = [int(row) for each in search(table, harm) for row in np.flatnonzero(each)]
            found[name] = rows, time.process_time() - started
        path.with_suffix(".json").write_text(json.dumps(found))
