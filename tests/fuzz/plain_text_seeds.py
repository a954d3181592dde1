def seeds() -> list[bytes]:
    text = "caf\u00e9 \r\n\u00a0\U0001f600\x1b[2J\x9b\r"
    return [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")]
