def seeds() -> list[bytes]:
    text = "[UNK]\n[CLS]\n[SEP]\nt\n##he\nhello\n,\n好\n"
    return [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]
