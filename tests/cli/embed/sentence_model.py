"""The tiny BERT as sentence-transformers saves a model."""

import json
import string

from program import copy_case

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
TOKENS += [f"##{letter}" for letter in string.ascii_lowercase] + [*"[].,:"]


def write(scratch, pooling=None, modules=("Transformer", "Pooling", "Normalize")):
    folder = copy_case("bert", scratch)
    (folder / "vocab.txt").write_text("\n".join(TOKENS) + "\n")
    listed = [
        {"path": f"{at}_{kind}" if at else "", "type": f"sentence_transformers.models.{kind}"}
        for at, kind in enumerate(modules)
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling or {"pooling_mode_mean_tokens": True}))
    return folder


def ids_of(text):
    """For words of lower-case letters."""
    pieces = [f"##{letter}" if at else letter for word in text.split() for at, letter in enumerate(word)]
    return [TOKENS.index(token) for token in ("[CLS]", *pieces, "[SEP]")]
