"""The formats that need FFmpeg, and those of libsndfile."""

import audio_file_seeds


def seeds() -> list[bytes]:
    mp4s = ("a.m4a", "-c:a alac -movflags faststart b.m4a", "-movflags empty_moov c.mp4")
    others = ("a.webm", "-live 1 b.webm", "-c:a flac a.oga", "a.aac", "a.wv", "-ar 16000 a.ts")
    return audio_file_seeds.encoded(*mp4s, *others) + audio_file_seeds.seeds()
