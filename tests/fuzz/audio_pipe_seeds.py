"""Raw samples, and the containers that the probe must tell from them."""

import audio_file_seeds
import recording_seeds


def seeds() -> list[bytes]:
    return [bytes(2000), b"\xff" * 2001, *audio_file_seeds.encoded("-f s16le raw"), *recording_seeds.seeds()]
