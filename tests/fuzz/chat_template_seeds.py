"""Templates with their variables, for the target in chat_template.hpp."""

import json
import runpy
from pathlib import Path


def seeds() -> list[bytes]:
    samples = runpy.run_path(str(Path(__file__).parents[1] / "support/jinja_samples.py"))
    variables = json.dumps(samples["REQUEST"])
    return [f"{source}\0{variables}".encode() for source in samples["TEMPLATES"]]
