"""Runs a command beside a stand-in model server, and writes down what the server was sent.

Usage: unshare --net --map-root-user python stand_in_model.py LOG COMMAND...
The network namespace has only loopback, so the command reaches nothing else, and the port is always free.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PORT = 8471
URL = f"http://127.0.0.1:{PORT}"
ANSWER = "Done."
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

ANTHROPIC_EVENTS: list[dict[str, Any]] = [
    {
        "type": "message_start",
        "message": {"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 1}},
    },
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
]
RESPONSES_EVENTS: list[dict[str, Any]] = [
    {"type": "response.created", "response": {"id": "r"}},
    {
        "type": "response.output_item.done",
        "item": {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
    },
    {"type": "response.completed", "response": {"id": "r"}},
]
GEMINI_EVENTS: list[dict[str, Any]] = [
    {"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}, "finishReason": "STOP"}]}
]
CHAT_EVENTS: list[dict[str, Any]] = [
    {"id": "c", "choices": [{"index": 0, "delta": {"role": "assistant", "content": ANSWER}}]},
    {"id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
]
EVENTS_BY_PATH = {
    "/messages": ANTHROPIC_EVENTS,
    "/responses": RESPONSES_EVENTS,
    ":streamGenerateContent": GEMINI_EVENTS,
    "/chat/completions": CHAT_EVENTS,
}


class StandInModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        with Path(sys.argv[1]).open("ab") as log:
            log.write(self.rfile.read(int(self.headers.get("content-length", 0))) + b"\n")
        events = next((it for path, it in EVENTS_BY_PATH.items() if path in self.path), None)
        self.send_response(200 if events else 404)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events or []:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: Any) -> None:
        """Standard error is the command's."""


def main() -> int:
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("run this in a network namespace of its own")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    server = ThreadingHTTPServer(("127.0.0.1", PORT), StandInModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(sys.argv[2:], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
