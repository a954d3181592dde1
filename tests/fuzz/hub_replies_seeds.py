"""RateLimit headers and listings of a repository."""


def seeds() -> list[bytes]:
    return [
        b'"api";r=0;t=55',
        b'"api"; r=7; t=200, "resolvers"; t = 40; r = 0',
        b'{"id": "org/model", "siblings": [{"rfilename": "config.json"}, {"rfilename": "a/../../b.jinja"}]}',
    ]
