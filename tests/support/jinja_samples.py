"""Small templates that cover the engine, and the request that they run on. The fuzzer starts from them too."""

REQUEST = {
    "messages": [
        {"role": "system", "content": " Be brief. "},
        {"role": "user", "content": "Été à 湖 😀\n'a' \"b\" \\ \t\x01\x7f\xa0\u200b"},
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f", "arguments": {"z": 1}}}]},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image"}]},
    ],
    "d": {"z": 1, "items": [1.0, 2.5], "a": None, "B": True, "pop": "x"},
    "n": [0, -7, 1.5, 1e16, 1e15, 1e-5, 0.0001, -0.0, 1 / 3, 2**63 - 1, 123456789.125],
    "s": "  héllo, Wörld,, ß ΟΔΟΣ\n",
    "people": [{"name": "b", "age": 3}, {"name": "C", "age": 1}, {"name": "a", "age": 3}],
}

# One a line. Each is printed as the only item of a list, so that its type shows.
EXPRESSIONS = r"""
messages, d, n, (1,), (), {}, [nothing], tools, documents, add_generation_prompt, bos_token, "it's", 'a' "b"
'\x41\u00e9\U0001F600\101\q\n\\\'', 1_000, 0x1f, 0b11, 1e3, 2.5E-3, none, True, {1: 2, 1.0: 3, 'a': {'b': 1}}
1 + 2 * 3 - 4, 7 / 2, -7 // 2, -7 % 3, 7 % -3, 7.5 // 2, -7.5 % 2, 2 ** 3 ** 2, 2 ** -1, -2 ** 2, true + 1, +3, - - 1
'a' ~ 1 ~ none ~ nothing ~ [1], 'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], (1,) + (2,), 1 ~ 2 * 3, -1 | abs, 'a' + 'b' | upper
1 < 2 <= 2, 3 > 2 > 2, 1 == 1.0, true == 1, 'a' < 'b', [1, 2] < [1, 3], [1] == (1,), d == dict(d), nothing == other
'é' in s, 'z' in d, 1 not in [1], 'a' in nothing, not 1 in [2], '' in '', none == none, 0 != none, 'z' in d.keys()
0 or 'a', 1 and [], none or nothing, not '', 1 if 0 else 2 if 0 else 3, (1 if 0), 0.0 or {} or () or 5
s[3], s[-2], s[99], s[2:7], s[::-1], s[-4:], s[1:-1:3], s[5:2], n[::-2], n[8:2:-3], n[:99], n[none:2], (1, 2)[1:]
d.z, d['items'], d.items is callable, d.pop, d['pop'], d.none, d[[1]], none.a, n.0, people.0.name, n['a'], [[1, 2]].0.1
d.get('z'), d.get('q'), d.get('q', 2), d.get('a', 2), d.keys() | list, d.values() | list, d.items() | list, d.copy()
s.strip(), s.lstrip(), s.rstrip('\nΣΟ'), s.strip(''), s | trim, s | trim(' h'), 5 | trim, nothing | trim, '\u2003a\x1c'.strip()
s.split(), s.split(','), s.split(',', 1), s.rsplit(',', 1), s.rsplit(none, 1), s.split(none, 1), ''.split(), ''.split('a')
'aaa'.rsplit('aa'), s.split(maxsplit=0), 'a\r\nb\n\nc\n'.splitlines(), 'a\nb'.splitlines(true), ('ab' * 40).rsplit('ba', 2)
s.partition(','), s.rpartition(','), s.partition('#'), s.rpartition('#'), s.removeprefix('  h'), s.removesuffix('\n')
s.startswith('  h'), s.endswith(('a', '\n')), s.startswith('é', 3), s.find('W'), s.rfind('l'), s.find('l', 6, -1), s.find('#')
s.index('ö'), s.count(','), s.count(''), n.count(0), n.index(1.5), '-'.join(['a', 'b']), ''.join(d), '-'.join('éa')
s.replace(',', ';'), s.replace('l', '', 2), 'éa'.replace('', '-'), s | replace('l', 1, 1), 121 | replace(1, 3)
s.upper(), s.lower(), s.title(), s.capitalize(), "o'neil mc-d (x)" | title, "o'neil".title(), 'éA' | capitalize, 'İ' | lower
'12'.isdigit(), ''.isdigit(), 'é'.isalpha(), 'a1'.isalnum(), ' \n'.isspace(), 'a1'.islower(), '1'.isupper(), s.isascii()
'é'.center(4), 'ab'.center(5, '*'), 'a'.ljust(3, '.'), 'a'.rjust(3), '-5'.zfill(4), 'abc' | center(6), 'a' | center | length
'%s %r %d%% %5.2f|%-4s|%03d %x %+d' % ('a', 'b', 2.7, 1 / 3, 'é', -5, 255, 1), '%s' % [1], '%(z)s' % d, '%e %g' % (1.5, 1e-5)
'%s-%s' | format(1, 'a'), '%(a)s' | format(a=1), '{} {}'.format(1, none), '{1}{0}{a!r}{{}}'.format(1, 2, a='b')
'{:>4}|{:*^5}|{:.2f}|{:03d}|{:4}|{:4}'.format('é', 'ab', 2.675, 7, 'a', 1)
messages | tojson, n | tojson, d | tojson(indent=2), d | tojson(sort_keys=true, separators=(',', ':')), (1, none) | tojson
messages | tojson(ensure_ascii=true), {1: [], none: {}, true: 1} | tojson(indent='\t'), [[1]] | tojson(indent=0)
s | length, d | count, nothing | length, s | first, n | last, d | first, [] | first, 'ab' | list, d | list, 'éa' | reverse
n | join(', '), people | join('/', attribute='name'), nothing | join, d | items | list, nothing | items | list, n | reverse | list
nothing | default('a'), none | default('a'), '' | d('a', true), nothing | default, 0 | default(1, boolean=true), d | string
people | map(attribute='name') | list, people | map(attribute='q', default=0) | list, ['a'] | map('replace', 'a', 'b') | list
messages | selectattr('role', 'equalto', 'user') | list | length, messages | rejectattr('content') | list, none | select | list
range(9) | select('odd') | list, range(9) | reject('divisibleby', 3) | list, n | select | list, n | select('>', 1) | list
people | selectattr('name', 'in', 'ab') | first, 1 if [] | select else 0, messages | selectattr('tool_calls', 'defined') | list
messages[2:3] | map(attribute='tool_calls.0.function.name') | list, ['a', 'A', 1, 1.0, 'b'] | unique | list
people | sort(attribute='name'), people | sort(true, attribute='age'), people | sort(attribute='age,name'), n | sort
['b', 'C', 'a'] | sort(case_sensitive=true), d | dictsort, {'a': 2, 'b': 1} | dictsort(by='value'), d | dictsort(true, reverse=true)
n | min, n | max, [] | max, people | max(attribute='age'), people | sum('age'), [[1], [2]] | sum(start=[]), range(5) | batch(2, 0) | list
'12' | int, ' -3.9 ' | int, 'x' | int(5), '0x1F' | int(0, 16), none | int, 2.9 | int, '1e2' | float, 'x' | float, true | float
2.5 | round, 2.675 | round(2), 3 | round, 2.1 | round(0, 'ceil'), 2.19 | round(1, 'floor'), -1.5 | abs, s | wordcount
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true, true), 'a\nb' | indent('>'), 'aa bb cc dd ee ff' | truncate(9), s | truncate(9, true, '…', 0)
'<a>' | safe + '"&\'', '<' + 'a' | safe, '<' ~ 'a' | safe, '<b>' | e | e, ('a' | safe | trim) + '<', 'a' | safe is escaped
range(3) | list, range(5, 0, -2) | list, range(2, 4)[1], dict(a=1), dict([('a', 1)], b=2), namespace(a=1) | attr('a'), dict(**d)
strftime_now('%Y') | length, strftime_now('%d %b %Y, %A%z %%f') | length > 15, strftime_now('%f') | length, strftime_now('')
1 is odd, 2 is not even, 4 is divisibleby 2, 1 is eq 1, 1 is ne(1), 1 is lt 2, 1 is ge 2, 1 is in [1], none is sameas none, 0 is sameas false
'a' is lower, 'a' is upper, raise_exception is defined, not nothing is defined, d.q is undefined and 1, (1 is number) if (1 is true) is false else 2
""".strip().splitlines()  # noqa: E501

TYPE_TESTS = "defined none string mapping boolean integer float number true false iterable sequence callable"
SUBJECTS = "[nothing, none, true, 0, 1.0, '', [], (), {}, d.keys(), n | select, namespace(), range]"

STATEMENTS = [
    "{% for v in " + SUBJECTS + " %}" + "".join("{{ v is " + t + " }} " for t in TYPE_TESTS.split()) + "\n{% endfor %}",
    "a\r\n  {% if 1 %}\n  b\r  {# c #}\n\t{% endif %}  \n {{ 1 }}\n{{ 2 }} {% if 1 %} {% endif %}\n\n",
    "  {% if 1 -%} \n a \n {%- endif %} \n {{- 1 -}} \n {#- c -#} b\n  {%+ if 1 +%}\nc{% endif %}{#+ d +#}\n e",
    "{{ '}}' }}{{ {'a': {'b': 1}} }}{ {{ '{%' }} }} %} #} {",
    "a\n  {% raw %}\n {{ b }} {% if %}\n  {% endraw %}\nc {%- raw -%} d {%- endraw -%} e",
    "{% for v in [0, 1, 2] %}{% if v == 0 %}a{% elif v == 1 %}b{% else %}c{% endif %}{% endfor %}{% print 1 %}",
    "{% for c in 'aéb' %}{{ [c, loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last,"
    " loop.length, loop.previtem, loop.nextitem, loop.cycle(1, 2), loop.depth, loop['index']] }}{% endfor %}",
    "{% for p in people | sort(attribute='age') %}{{ loop.changed(p.age) }}{% endfor %}",
    "{% for k, v in d.items() if v %}{{ k }}{{ loop.last }}{% else %}no{% endfor %}{% for v in nothing %}{% else %}no"
    "{% endfor %}{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{% endfor %}{% for v in 1, 2 %}{{ v }}{% endfor %}",
    "{% for v in range(9) %}{% if v == 1 %}{% continue %}{% elif v == 3 %}{% break %}{% endif %}{{ v }}{% endfor %}"
    "{% for v in [1] %}{% break %}{% else %}else{% endfor %}",
    "{% set ns = namespace(on=true) %}{% for v in n if ns.on %}{{ v }}{% set ns.on = v == 0 %}{% endfor %}",
    "{% for a in [1, 2] %}{% set outer = loop %}{% for b in [3] %}{{ outer.index }}{{ loop.index }}{% endfor %}"
    "{% endfor %}",
    "{% for v in [1, [2, [3]]] recursive %}{{ loop(v) if v is iterable else v ~ loop.depth0 }};{% endfor %}",
    "{% set a = 1 %}{% for v in [1, 2] %}{{ a }}{% set a = a + v %}{{ a }}{% endfor %}{{ a }}{{ v }}"
    "{% if 1 %}{% set a, b = 5, 6 %}{% endif %}{{ a }}{{ b }}{% set messages = messages[1:] %}{{ messages | length }}",
    "{% set a %} x{{ 1 }} {% endset %}{% set b | trim | upper %} y {% endset %}{{ [a, b] }}"
    "{% filter upper | replace('A', 'b') %}a{% endfilter %}{% with a = 2, c = a %}{{ a }}{{ c }}{% endwith %}{{ c }}",
    "{% macro f(a, b=a ~ '!') %}{{ a }}{{ b }}{{ late }}{% set late = 0 %}{% endmacro %}{% set late = 1 %}"
    "{{ f(1) }} {{ f(b=2, a=3) }} {{ f() | length }} {{ f(*[4, 5]) }} {{ f(nothing, nothing) }} {{ late }}",
    "{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{{ v }}{% endmacro %}{% for v in [1] %}{{ f(30) }}{% endfor %}",
    "{% macro f(a) %}{{ varargs }}{{ kwargs }}{{ caller(a) }}{% endmacro %}{% call(x) f(1, 2, b=3) %}<{{ x }}>"
    "{% endcall %}",
    "{% set g = n | select %}{{ g | first }}{{ g | list }}{{ g | list }}",
    "{% set comma = joiner() %}{% for v in 'abc' %}{{ comma() }}{{ v }}{% endfor %}",
    "{% generation %}a{% endgeneration %}{% if 0 %}{{ 1 | no_such_filter }}{% endif %}",
]

TEMPLATES = ["{{ [" + line + "] }}" for line in EXPRESSIONS] + STATEMENTS
