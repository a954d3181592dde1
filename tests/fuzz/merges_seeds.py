def seeds() -> list[bytes]:
    text = "#version: 0.2\nt h\nh e\nth e\nĠ the\n"
    return [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]
