import json
from pathlib import Path

CASES = Path(__file__).resolve().parents[1] / "fixtures/text/folders/cases.json"
NAMES = ["tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]


def seeds() -> list[bytes]:
    """The settings of each case at three lengths, so that each kind of vocabulary meets them."""
    cases = json.loads(CASES.read_bytes())
    folders = [case["files"] for kind in ("text", "ctc") for case in cases[kind].values()]
    joined = {"\0".join(json.dumps(files.get(name, {})) for name in NAMES) for files in folders}
    return [(text + " " * count).encode() for text in sorted(joined) for count in range(3)]
