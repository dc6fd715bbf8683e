"""Segment a PNG on TF Serving over REST, with nothing but Python's own library.

python rest_client.py IMAGE.png LABELS.png
"""

import base64
import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

URL = "http://127.0.0.1:8501/v1/models/cells:predict"


def build_request(png: bytes) -> Request:
    body = {"signature_name": "png", "instances": [{"b64": base64.b64encode(png).decode()}]}
    return Request(URL, json.dumps(body).encode(), {"Content-Type": "application/json"})


if __name__ == "__main__":
    image, labels = map(Path, sys.argv[1:])
    with urlopen(build_request(image.read_bytes())) as reply:
        labels.write_bytes(base64.b64decode(json.load(reply)["predictions"][0]["b64"]))
