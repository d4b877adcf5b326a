"""An OpenAI-compatible server on 127.0.0.1 that says what a test tells it to."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@dataclass
class Response:
    text: str | None = ""
    status: int = 200
    finish_reason: str = "stop"
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None

    @property
    def body(self):
        choice = {"index": 0, "message": {"content": self.text}, "finish_reason": self.finish_reason}
        content = {"choices": [choice]} if self.status == 200 else {"error": {"message": self.text}}
        return self.raw or json.dumps(content).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "authorization": self.headers["Authorization"]})
        response = self.server.respond(request)
        response = Response(response) if isinstance(response, str) else response
        self.send_response(response.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(response.body)}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.requests = respond, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


@contextmanager
def serving(respond):
    """`respond` takes a request's body and returns a text or a Response."""
    with Server(respond) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def last_message(request):
    return request["messages"][-1]["content"]
