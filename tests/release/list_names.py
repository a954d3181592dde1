#!/usr/bin/python3
"""Lists the public names that some headers declare, from clang's syntax tree. README.md describes the lines.

list_names.py [--pin] INCLUDE_FOLDER [COMPILER_FLAG...] < HEADERS

With --pin it writes the form of names.txt; without, every file of the library with its direct includes.
It runs under the system's Python, which has Debian's python3-clang-19.
"""

import functools
import sys
from collections import defaultdict
from pathlib import Path

from clang import cindex
from clang.cindex import AccessSpecifier as Access
from clang.cindex import CursorKind as Kind
from names import reached

CLASSES = {Kind.CLASS_DECL, Kind.STRUCT_DECL, Kind.CLASS_TEMPLATE, Kind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION}
FUNCTIONS = {Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE, Kind.CXX_METHOD, Kind.CONSTRUCTOR, Kind.CONVERSION_FUNCTION}
ALIASES = {Kind.TYPE_ALIAS_DECL, Kind.TYPE_ALIAS_TEMPLATE_DECL, Kind.TYPEDEF_DECL}
PARAMETERS = {Kind.TEMPLATE_TYPE_PARAMETER, Kind.TEMPLATE_NON_TYPE_PARAMETER, Kind.TEMPLATE_TEMPLATE_PARAMETER}


@functools.cache
def content(file):
    return Path(file).read_bytes()


def source(cursor):
    start, end = cursor.extent.start, cursor.extent.end
    return " ".join(content(start.file.name)[start.offset : end.offset].decode().split()) if start.file else ""


def parts(cursor, *kinds):
    return [part for part in cursor.get_children() if part.kind in kinds]


def template_head(cursor):
    """Leaves out the parameters that `auto` invents, whose names hold a colon."""
    found = [source(part) for part in parts(cursor, *PARAMETERS) if ":" not in part.spelling]
    return f"template <{', '.join(found)}> " if found else ""


def function(cursor, scope):
    owner = cursor.semantic_parent
    types = [part.type.spelling + (" = ..." if "=" in source(part) else "") for part in parts(cursor, Kind.PARM_DECL)]
    parameters = f"({', '.join(types)})"
    if owner.kind in CLASSES and cursor.spelling.split("<")[0] == owner.spelling:
        return f"constructor {template_head(cursor)}{scope}{owner.spelling}{parameters}"
    kind = "function" if owner.kind == Kind.NAMESPACE else "method"
    kind = "virtual" if cursor.is_virtual_method() else "static" if cursor.is_static_method() else kind
    const = " const" if cursor.is_const_method() else ""
    return f"{kind} {template_head(cursor)}{scope}{cursor.spelling}{parameters}{const} -> {cursor.result_type.spelling}"


def members(cursor, name):
    """A base in `detail` is no promise, but what the class inherits from it is."""
    for part in cursor.get_children():
        if part.kind == Kind.CXX_BASE_SPECIFIER and part.access_specifier == Access.PUBLIC:
            if "detail::" not in part.type.spelling:
                yield f"base {name} -> {part.type.spelling}"
                continue
            base = parts(part, Kind.TYPE_REF, Kind.TEMPLATE_REF)[0].referenced.get_definition()
            inherited = [member for member in base.get_children() if member.access_specifier == Access.PUBLIC]
            usable = [member for member in inherited if member.kind in (FUNCTIONS | ALIASES) - {Kind.CONSTRUCTOR}]
            yield from (f"using {name}::{member.spelling}" for member in usable)
        elif part.access_specifier == Access.PUBLIC:
            yield from declarations(part, name + "::")
        elif part.access_specifier == Access.PROTECTED and part.kind in FUNCTIONS | ALIASES | {Kind.FIELD_DECL}:
            yield f"protected {name}::{part.spelling.split('<')[0]}"


def declarations(cursor, scope):
    """The lines of a declaration and its members. What takes or gives a type of `detail` is not public."""
    name = scope + cursor.spelling
    if cursor.kind in FUNCTIONS:
        deleted = cursor.availability == cindex.AvailabilityKind.NOT_AVAILABLE
        line = function(cursor, scope)
        if not deleted and "detail::" not in line and cursor.semantic_parent == cursor.lexical_parent:
            yield line
    elif cursor.kind in CLASSES and cursor.is_definition():
        yield f"class {template_head(cursor)}{name}"
        yield from members(cursor, name)
    elif cursor.kind == Kind.ENUM_DECL and cursor.is_definition():
        yield f"enum {name}({', '.join(part.spelling for part in parts(cursor, Kind.ENUM_CONSTANT_DECL))})"
    elif cursor.kind in ALIASES:
        yield f"alias {template_head(cursor)}{name}"
    elif cursor.kind == Kind.CONCEPT_DECL:
        yield f"concept {name}"
    elif cursor.kind in (Kind.FIELD_DECL, Kind.VAR_DECL):
        yield f"{'field' if cursor.kind == Kind.FIELD_DECL else 'constant'} {name} -> {cursor.type.spelling}"
    elif cursor.kind == Kind.USING_DECLARATION:
        yield f"using {scope}{source(cursor).split('::')[-1]}"


def walk(namespace, scope, found):
    for cursor in namespace.get_children():
        if cursor.semantic_parent is None or cursor.semantic_parent.spelling != namespace.spelling:
            continue  # It belongs elsewhere, as `struct detail::Trait<Layer>` does.
        if cursor.kind != Kind.NAMESPACE:
            found[cursor.location.file.name] += declarations(cursor, scope)
        elif cursor.spelling != "detail":
            walk(cursor, f"{scope}{cursor.spelling}::", found)


def parse(folder, flags, headers):
    """The lines and the direct includes of each file, by its path under `folder`."""
    cindex.Config.set_library_file("libclang-19.so.19")
    text = "".join(f"#include <{header}>\n" for header in headers)
    options = (
        cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES | cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    )
    flags = ["-std=c++20", f"-I{folder}", *flags]
    unit = cindex.TranslationUnit.from_source("all.cpp", flags, [("all.cpp", text)], options)
    if errors := [str(note) for note in unit.diagnostics if note.severity >= cindex.Diagnostic.Error]:
        sys.exit("\n".join(errors))
    lines, includes = defaultdict(list), defaultdict(list)
    for cursor in unit.cursor.get_children():
        if cursor.kind == Kind.NAMESPACE and cursor.spelling == "lamina":
            walk(cursor, "", lines)
        elif cursor.kind == Kind.INCLUSION_DIRECTIVE and cursor.spelling.startswith("lamina/"):
            includes[cursor.location.file.name].append(cursor.spelling)

    def ours(by_file):
        return {file.removeprefix(f"{folder}/"): by_file[file] for file in by_file if file.startswith(f"{folder}/")}

    return ours(lines), ours(includes)


def main():
    pin = sys.argv[1] == "--pin"
    folder, *flags = sys.argv[1 + pin :]
    lines, includes = parse(Path(folder).resolve(), flags, sys.stdin.read().split())
    for header in sorted({*lines, *includes}):
        listed = includes.get(header, [])
        if pin:
            gathers = header not in lines and b"namespace" not in content(f"{folder}/{header}")
            listed = sorted(other for other in reached(includes, header) if gathers and lines.get(other))
        if listed or lines.get(header):
            body = [*(f"includes {other}" for other in listed), *dict.fromkeys(lines.get(header, []))]
            print(f"header {header}", *body, sep="\n  ")


if __name__ == "__main__":
    main()
