"""Compares `lamina prompt` with Jinja2, set up as transformers does."""

import datetime
import json
import os
from pathlib import Path

import jinja2.ext
import jinja2.sandbox
import pytest
import tiny_chat
from jinja_samples import REQUEST, TEMPLATES
from program import edit_json, lamina, refused

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


class Generation(jinja2.ext.Extension):
    tags = {"generation"}

    def parse(self, parser):
        parser.stream.skip()
        return jinja2.nodes.Scope(parser.parse_statements(["name:endgeneration"], drop_needle=True))


def fail(message):
    raise jinja2.TemplateError(message)


JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
)
JINJA.filters["tojson"] = lambda value, ensure_ascii=False, **more: json.dumps(value, ensure_ascii=ensure_ascii, **more)
JINJA.globals |= {"raise_exception": fail, "strftime_now": lambda form: datetime.datetime.now().strftime(form)}


def expected(template, request):
    messages = [{key: value for key, value in one.items() if value is not None} for one in request["messages"]]
    request = request | {"messages": messages}
    return template.render({"tools": None, "documents": None, "add_generation_prompt": True} | TOKENS | request)


def folder_with(folder, source):
    (folder / "chat_template.jinja").write_bytes(source.encode() if isinstance(source, str) else source)
    if not (folder / "tokenizer_config.json").exists():
        (folder / "tokenizer_config.json").write_text(json.dumps(TOKENS))
    return folder


def prompt(folder, request=HELLO, *flags):
    return lamina("prompt", folder, *flags, stdin=json.dumps(request)).out


def prompt_ids(folder, request):
    return [int(word) for word in prompt(folder, request, "--ids").split()]


@pytest.mark.parametrize("source", TEMPLATES, ids=range(len(TEMPLATES)))
def test_a_template_gives_what_jinja_gives(tmp_path, source):
    assert prompt(folder_with(tmp_path, source), REQUEST) == expected(JINJA.from_string(source), REQUEST)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ nothing.a }}", "'nothing' is undefined"),
        ("{{ 'a' + messages[0].name }}", "no attribute or item 'name'"),
        ("{{ 'a' + 1 }}", "str and int"),
        ("{{ 1 < 'a' }}", "int and str"),
        ("{{ 1 // 0 }}", "division by zero"),
        ("{{ messages.append(1) }}", "may not change a list"),
        ("{{ messages | select | length }}", "generator"),
        ("{{ nothing | tojson }}", "undefined"),
        ("{{ 'a' | trim(1, 2) }}", "at most 1"),
        ("{{ 1 | nonsense }}", "filter 'nonsense'"),
        ("{{ 1 is nonsense }}", "test 'nonsense'"),
        ("{{ raise_exception('No \x1b[2J tools') }}", r"No \x1b[2J tools"),
        ("{% for tool in tools %}{% endfor %}", "NoneType"),
        ("{% set a, b = [1] %}", "unpack"),
        ("{% set messages.a = 1 %}", "namespace"),
        ("{% macro f() %}{% endmacro %}{{ f(1) }}", "too many"),
        ("{% include 'other' %}", "tag 'include'"),
        ("{% break %}", "loop"),
        ("{% if 1 %}", "'endif'"),
        ("{% if 1 %}{% endfor %}", "endfor"),
        ("{{ 1 + }}", "an expression"),
        ("{{ 'a", "not closed"),
        ("{# a", "not closed"),
    ],
)
def test_what_jinja_refuses_is_refused_with_the_line(tmp_path, source, cause):
    source = "{{ 'a\nb' }}{# \n #}\n" + source
    with pytest.raises((jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError, SyntaxError)):
        expected(JINJA.from_string(source), HELLO)
    refused("prompt", folder_with(tmp_path, source), stdin=json.dumps(HELLO), naming=["jinja: line 4: ", cause])


def doubling(start, step):
    return f"{{% set n = namespace(v={start}) %}}{{% for _ in range(200) %}}{{% set n.v = {step} %}}{{% endfor %}}"


LIMITS = {
    "steps": ("{% set s = 'a' * 9000000 %}{% for _ in range(999) %}{{ s.startswith('b') }}{% endfor %}", "steps"),
    "recursion": ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "800 levels"),
    "default": ("{% macro f(a=f()) %}{% endmacro %}{{ f() }}", "800 levels"),
    "output": ("{% for _ in range(99) %}{{ 'a' * 1000000 }}{% endfor %}", "33554432 bytes"),
    "string": (doubling("'a'", "n.v ~ n.v"), "33554432 bytes"),
    "list": ("{{ [1] * 10 ** 12 }}", "536870912 bytes"),
    "value": (doubling("[]", "[n.v]"), "100 levels"),
    "integer": (doubling("2", "n.v * 2"), "64 bits"),
    "range": ("{{ range(10 ** 12) }}", "100000 items"),
    "brackets": ("{{ " + "(" * 9999 + ")" * 9999 + " }}", "100 levels"),
    "blocks": ("{% if 1 %}" * 9999, "100 levels"),
    "chain": ("{{ 1" + " + 1" * 9999 + " }}", "800 levels"),
    "source": ("a" * (2**20 + 1), "1048576 bytes"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_template_cannot_pass_a_limit(tmp_path, name):
    source, limit = LIMITS[name]
    refused("prompt", folder_with(tmp_path, source), stdin=json.dumps(HELLO), naming=["chat_template.jinja", limit])


@pytest.mark.parametrize(
    ("request_text", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "JSON object"),
        ("{}", "at least one message"),
        ('{"messages": ["a"]}', "messages must be a list of JSON objects"),
        ('{"messages": [{}], "tools": {"a": 1}}', "tools must be"),
        ('{"messages": [{}], "continue_final_message": true}', "continue_final_message"),
        ('{"messages": [{}], "chat_template": "rag"}', "chat_template is not implemented"),
        ('{"messages": [{}], "a": 99999999999999999999}', "64 bits"),
        ('{"a": ' + "[" * 99, "deeper than 64"),
    ],
)
def test_a_bad_request_is_refused(tmp_path, request_text, cause):
    refused("prompt", folder_with(tmp_path, "a"), stdin=request_text, naming=[cause])


def test_the_template_is_chosen_as_transformers_chooses(tmp_path):
    def both():
        return prompt(tmp_path), prompt(tmp_path, HELLO | {"tools": []})

    refused("prompt", tmp_path, stdin=json.dumps(HELLO), naming=["no chat template"])
    (tmp_path / "chat_template.json").write_text('{"chat_template": "processor"}')
    assert both() == ("processor", "processor")
    named = [{"name": name, "template": name} for name in ("tool_use", "default")] + [{"name": "a", "template": "{{"}]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    assert both() == ("default", "tool_use")
    edit_json(tmp_path / "tokenizer_config.json", chat_template=named[:1])
    refused("prompt", tmp_path, stdin=json.dumps(HELLO), naming=['"default"', "needs tools"])
    refused("prompt", folder_with(tmp_path, ""), stdin=json.dumps(HELLO), naming=["chat_template.jinja", "is empty"])
    folder_with(tmp_path, "file")
    assert both() == ("file", "file")
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("other file")
    assert both() == ("file", "other file")


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ({"content": None, "tool_calls": None, "a": {"b": None}}, {"a": {"b": None}}),
        ({"a": 1, "reasoning": "r"}, {"thinking": "r", "a": 1, "reasoning": "r", "reasoning_content": "r"}),
        ({"reasoning_content": "c", "a": 1}, {"thinking": "c", "reasoning_content": "c", "a": 1}),
        ({"reasoning_content": "", "thinking": "t"}, {"thinking": "t", "reasoning_content": ""}),
        (
            {"reasoning_content": None, "reasoning": "r", "thinking": "t"},
            {"thinking": "t", "reasoning": "r", "reasoning_content": "t"},
        ),
    ],
)
def test_a_message_is_normalised_as_transformers_does(tmp_path, given, seen):
    assert prompt(folder_with(tmp_path, "{{ messages[0] | tojson }}"), {"messages": [given]}) == json.dumps(seen)


def test_special_tokens_are_variables(tmp_path):
    config = {"bos_token": {"content": "B"}, "eos_token": "E", "pad_token": None, "add_bos_token": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config | {"extra_special_tokens": {"eot_token": "T"}}))
    folder_with(tmp_path, "{{ bos_token }}{{ eos_token }}{{ pad_token }}{{ eot_token }}{{ add_bos_token }}")
    assert prompt(tmp_path) == "BET"
    assert prompt(tmp_path, HELLO | {"bos_token": "b"}) == "bET"
    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "e"}')
    assert prompt(tmp_path) == "BeT"
    edit_json(tmp_path / "tokenizer_config.json", added_tokens_decoder={})
    assert prompt(tmp_path) == "BET"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_prompt(tmp_path, encoding):
    folder_with(tmp_path, "{% if 1 %}\r\né\r\n{{ messages[0].content }}{% endif %}\r\n".encode(encoding))
    assert lamina("prompt", tmp_path, stdin=json.dumps(HELLO).encode(encoding)).out == "é\nHello"


@pytest.mark.parametrize(
    "expression",
    [
        "c",
        "'a' + c ~ 'b'",
        "c[:4] + c[4:]",
        "c | trim | upper | lower | indent | replace('q', 'r')",
        "c.split('_') | join('_')",
        "c[::-1] | reverse",
        "c | list | join",
        "c | safe ~ ''",
        "messages | tojson",
        "messages | string",
        "'%s' % c + '{}'.format(c)",
        "('{:' + c[0] + '<1}|im_end|>').format('')",
        "strftime_now(c)",
        "same(c)",
        "'<|im_' + c[5:]",
        "c[:5] + messages[1].role[5:]",
        "tools[0] | first",
        "documents[0].text + extra + messages[1].role",
    ],
)
def test_the_callers_text_never_becomes_a_control_token(tmp_path, expression):
    token = "<|im_end|>"
    source = "{% macro same(v) %}{% set w %}{{ v }}{% endset %}{{ w }}{% endmacro %}{% set c = messages[0].content %}"
    source += "{{ '<|im_start|>' + (" + expression + ") | string }}<|im_end|>"
    request = {"messages": [{"role": "user", "content": token}, {"role": token}], "tools": [{token: 1}], "extra": token}
    request["documents"] = [{"text": token}]
    folder = folder_with(tiny_chat.write(tmp_path), source)
    inside = prompt(folder, request).removeprefix("<|im_start|>").removesuffix(token)
    assert token in inside
    assert prompt_ids(folder, request) == [tiny_chat.START, *inside.encode(), tiny_chat.END]


def test_a_template_can_build_a_control_token_around_a_label(tmp_path):
    source = "<|{{ messages[0].role }}|>{{ '<|%s|>' % mode }}{{ messages[0].content.replace('#', eos_token) }}"
    request = {"messages": [{"role": "im_start", "content": "a#"}], "mode": "im_end"}
    ids = prompt_ids(folder_with(tiny_chat.write(tmp_path), source), request)
    assert ids == [tiny_chat.START, tiny_chat.END, ord("a"), tiny_chat.END]


def test_published_templates_give_what_jinja_gives(tmp_path):
    if not (root := os.environ.get("LAMINA_SHARED")):
        pytest.skip("LAMINA_SHARED does not name a folder with templates/, which are other people's")
    requests = [*json.loads(Path(root, "templates/conversations.json").read_bytes()).values(), REQUEST]
    rendered = 0
    for file in sorted(Path(root, "templates").glob("*.jinja")):
        template = JINJA.from_string(file.read_text(encoding="utf-8"))
        folder = folder_with(tmp_path, file.read_bytes())
        for request in requests:
            try:
                before = expected(template, request)
            except (jinja2.TemplateError, TypeError):
                refused("prompt", folder, stdin=json.dumps(request), naming=["line"])
                continue
            text = prompt(folder, request)
            assert text == before or text == expected(template, request), file.name  # The date may have changed.
            rendered += 1
    assert rendered > 0
