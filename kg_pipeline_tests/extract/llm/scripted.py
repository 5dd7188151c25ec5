"""An OpenAI-compatible server on loopback that answers from a test's script."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def facts(**lists):
    return json.dumps({"entities": [], "relations": [], "decisions": [], "records": []} | lists)


def reply(content, finish="stop", tool_calls=None, usage=(1000, 100)):
    message = {"role": "assistant", "content": content, "tool_calls": tool_calls}
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    tokens = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return 200, {}, {"id": "1", "object": "chat.completion", "model": "m", "choices": choices, "usage": tokens}


def error(status, message="no", **headers):
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, {"error": {"message": message}}


def supplies(call):
    """What a good model would say of each "A ships to B." in the text."""
    found = re.finditer(r"(\w+) ships to (\w+)\.", call.text)
    return facts(relations=[{"src": one[1], "type": "ships to", "tgt": one[2], "quote": one[0]} for one in found])


class Call:
    def __init__(self, path, headers, body, number):
        self.path, self.headers, self.body, self.number, self.at = path, headers, body, number, time.monotonic()
        self.prompt = body["messages"][1]["content"] if "messages" in body else ""
        self.text = self.prompt and re.search(r"Text:\n<(.*)>\n((?s:.*))\n</\1>", self.prompt)[2]


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = supplies
        self.calls = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.calls.append(call := Call(self.path, self.headers, body, len(server.calls) + 1))
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        answer = server.script(call)
        with server.lock:
            server.in_flight -= 1
        status, headers, content = reply(answer) if isinstance(answer, str) else answer
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass
