"""Turns names.txt into C++ that uses every name as a program would.

write_uses.py OUTPUT [ABSENT...]      ABSENT is a folder or component whose headers cannot be compiled here

Each use carries its line of names.txt, so the compiler's message points at the promise that was broken.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

from names import read_headers

NAMES = Path(__file__).with_name("names.txt")
HEADERS = read_headers(NAMES.read_text())
ALL = [name for header in HEADERS.values() for name in header.names]

# The arguments of templates: a parameter's default, or else the entry for its name here.
ARGUMENTS = {
    "B": "Cpu",
    "M": "HostMemory",
    "T": "float",
    "Mutable": "float",
    "P": "Linear<Cpu>",
    "Parts": "Linear<Cpu>",
    "Model": "Llama<Cpu>",
    "Config": "LlamaConfig",
    "Layer": "GatedMlp<Cpu>",
    "Options": "MlpOptions",
    "StreamState": "State<Cpu>",
    "Matrix": "Cpu::Matrix",
    "Encoder": "WavLm<Cpu>",
    "EncoderConfig": "WavLmConfig",
    "TextConfig": "LlamaConfig",
    "Encoding": "true",
    "Tokenizer": "Words",
    "Format": "Turns",
    "Callable": "int (*)(float)",
    "First": "std::string",
    "Rest": "int",
    "Values": "std::vector<float>",
    "Dense": "Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>",
    "auto": "View<Cpu>",
}

# Where those do not suit a name or its members.
OWN_ARGUMENTS = {
    "Transcriber": {"Model": "WavLmCtc<Cpu>"},
    "ConfigFile": {"T": "Index"},
    "generate": {"auto": "std::vector<TokenId>"},
    "Context::observe": {"Body": "Tensor<Cpu> (*)()"},
    "Cuda::seconds": {"auto": "void (*)()"},
    "bench::seconds": {"auto": "void (*)()"},
    "run_in_steps": {"auto": "Llama<Cpu>"},
    "SpeechPromptFormat::encode": {"auto": "Words"},
}

# Uses that do not follow from a line, by the start of the line.
WRITTEN_OUT = {
    "constructor template <class... Extra> Context": "Self(ContextOptions{})",
    "method template <class Op, class... Args> Context": "any<Self&>()(op::Synchronize{})",
    "method bench::PlainCall": "Self{}(any<Context<Cpu>&>(), any<const GatedMlp<Cpu>&>(), View<Cpu>{})",
    "function template <template <class...>": 'load_adapter(any<const Llama<Cpu, LoRALinear<Cpu>>&>(), "")',
    "method BasicTensor::view": "MutableView<Cpu>(any<const Self&>().view())",
    "constructor template <class Mutable> BasicView": "View<Cpu>(any<const MutableView<Cpu>&>())",
}

PRELUDE = """
#ifndef LAMINA_COMPILED
#define LINKED UNEVALUATED  // Or every body of the library would be compiled.
#else
#define LINKED(...) static_cast<void>(__VA_ARGS__)
#endif
#define UNEVALUATED(...) static_cast<void>(sizeof(std::type_identity<decltype(__VA_ARGS__)>))
namespace lamina {
template <class T> T&& any() { std::abort(); }
struct Words {
  std::vector<TokenId> encode(std::string_view, auto...) const;
  std::optional<TokenId> find(std::string_view) const;
};
namespace text {
class Prompt;
struct Message;
struct Turns {
  std::string name() const;
  std::vector<std::string> stop_tokens() const;
  void write(Prompt&, std::span<const Message>) const;
};
}
}
"""


def parameter_name(parameter):
    return parameter.split(" = ")[0].split()[-1]


def arguments_for(name):
    own = [table for key, table in OWN_ARGUMENTS.items() if f"{name.name}::".startswith(f"{key}::")]
    return {**ARGUMENTS, **(own[0] if own else {})}


def aliases(name):
    """Declares each template parameter of `name` as its argument."""
    text = ""
    for parameter in name.template:
        word = parameter_name(parameter)
        value = parameter.partition(" = ")[2] or arguments_for(name)[word]
        text += (
            f"static constexpr bool {word} = {value}; " if parameter.startswith("bool") else f"using {word} = {value}; "
        )
    return text


def instances(name, short):
    """A type with all its template arguments, and with only those that have no default."""
    if name.name == "FunctionRef":
        return ["FunctionRef<int(float)>"]
    lists = [name.template, [parameter for parameter in name.template if " = " not in parameter]]
    return [f"{short}<{', '.join(map(parameter_name, found))}>" if name.template else short for found in lists]


def calls(name, short):
    """A call with each number of arguments that the function takes. It names only what cannot be deduced."""
    required = [parameter for parameter in name.parameters if not parameter.endswith(" = ...")]
    words = [parameter_name(parameter) for parameter in name.template]
    while words and (re.search(rf"\b{words[-1]}\b", " ".join(required)) or "Prepare" in words[-1]):
        words.pop()
    callee = short + (f"<{', '.join(words)}>" if words else "")
    if name.kind in ("method", "virtual"):
        callee = f"any<{'const ' * name.const}Self&>().{callee}"
    callee = {"constructor": "Self", "static": f"Self::{callee}"}.get(name.kind, callee)
    types = [parameter.removesuffix(" = ...").replace("...", "") for parameter in name.parameters]
    values = ["any<" + re.sub(r"\bauto\b", arguments_for(name)["auto"], type) + ">()" for type in types]
    return [f"{callee}({', '.join(values[:count])})" for count in range(len(required), len(values) + 1)]


def use_function(name, short, linked):
    """The bodies of templates are not compiled. Other calls are `linked`, which proves that a body exists."""
    if written := [use for start, use in WRITTEN_OUT.items() if name.line.startswith(start)]:
        return f"using use_{name.number} = decltype({written[0]});"
    body = aliases(name)
    for call in calls(name, short):
        known = name.type and name.type != "void" and not re.search(r"\bauto\b|\.\.\.", name.type)
        body += f"static_assert(std::is_convertible_v<decltype({call}), {name.type}>); " if known else ""
        plain = linked and not name.template and "auto" not in " ".join(name.parameters)
        body += f"LINKED({call}); " if plain else f"UNEVALUATED({call}); "
    return f"[[gnu::used]] static void use_{name.number}() {{ {body}}}"


def use(name, owner, linked):
    short = name.name.rsplit("::", 1)[-1]
    qualified = f"Self::{short}" if owner else f"lamina::{name.name}"
    match name.kind:
        case "function" | "method" | "virtual" | "static" | "constructor":
            return use_function(name, short, linked)
        case "field":
            return f"static_assert(std::is_same_v<decltype(any<Self&>().{short}), {name.type}>);"
        case "constant":
            return f"static_assert(std::is_convertible_v<decltype({qualified}), {name.type}>);"
        case "base":
            return f"static_assert(std::is_convertible_v<Self*, {name.type}*>);"
        case "enum":
            return (
                f"static constexpr {qualified} use_{name.number}[] = {{"
                + "".join(f"{qualified}::{value}, " for value in name.parameters)
                + "};"
            )
        case "alias":
            types = ", ".join(instances(name, qualified))
            return f"struct use_{name.number} {{ {aliases(name)}using Uses = std::tuple<{types}>; }};"
        case "concept":
            return f"using {qualified};"
        case "using" if short[0].isupper():
            inherited = [other for other in ALL if other.kind == "constructor" and other.name.endswith(f"::{short}")]
            found = [replace(other, number=f"{name.number}_{other.number}") for other in inherited]
            return " ".join(use_function(other, short, linked) for other in found)
    return f"using Self::{short};"


def uses(names, linked, owner=""):
    """Takes from `names` those that belong to `owner`. Members are used in a derived class, which sees nested types."""
    while names and (not owner or names[0].name.startswith(f"{owner}::") or names[0].line.startswith(f"base {owner} ")):
        name = names.pop(0)
        scope = f"namespace {'::'.join(['lamina', *name.name.split('::')[:-1]])}::scope_{name.number} {{ "
        yield f'#line {name.number} "{NAMES}"'
        if name.kind != "class":
            yield use(name, owner, linked) if owner else f"{scope}{use(name, owner, linked)} }}"
            continue
        declared = "using Result = int; using Args = float; " if name.name == "FunctionRef" else aliases(name)
        types = instances(name, f"Self::{name.name.rsplit('::', 1)[-1]}" if owner else f"lamina::{name.name}")
        yield (
            f"{'' if owner else scope}struct use_{name.number} {{ {declared}using Shortest = {types[-1]}; "
            f"using Type_{name.number} = {types[0]}; "
            f"struct Derived_{name.number} : Type_{name.number} {{ using Self = Type_{name.number};"
        )
        yield from uses(names, linked and not name.template, name.name)
        yield "}; };" + ("" if owner else " }")


def main():
    output, *absent = sys.argv[1:]
    headers = {path: header for path, header in HEADERS.items() if not any(f"/{part}" in path for part in absent)}
    lines = [f"#include <{path}>" for path in headers] + [PRELUDE]
    for path, header in headers.items():
        lines += uses(list(header.names), linked="cuda" not in path)
    lines.append("int main() {}")
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
