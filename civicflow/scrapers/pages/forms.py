"""Sending a form as a browser does (HTML Standard, section 4.10), with ASP.NET's postbacks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote_plus

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import resolve_encoding

from civicflow.errors import suggest
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.markup import Node

FORM_TYPE = "application/x-www-form-urlencoded"
POSTBACK = re.compile(r"""(?:__doPostBack|PostBackOptions)\(\s*(['"])(.*?)\1\s*,\s*(['"])(.*?)\3""")
CONTROLS = "input[name], select[name], textarea[name]"
_FORM_TAGS = re.compile(r"<(?:form|input|select|textarea|button)(?=[\s/>])|(?=</form[\s>])", re.I)
_POSITION = "civicflow-position"
_PATTERNS = {
    "number": (r"-?(\d+|\d*\.\d+)([eE][-+]?\d+)?", "12.5"),
    "date": (r"\d{4}-\d\d-\d\d", "2024-12-31"),
    "month": (r"\d{4}-\d\d", "2024-12"),
}
"""A field of such a type holds only values that match its pattern, like the example."""

Values = dict[int, list[str]]
"""What each control of a form will send, by its node's id."""


class BadEntry(ValueError):
    """A value cannot be entered, because the form has no such field or does not offer the value."""


@dataclass(frozen=True)
class Submission:
    action: str
    """The address as the page writes it. It is empty for the page's own."""
    encoded: bytes
    content_type: str | None
    """The type of the body. It is None if `encoded` goes in the query of a GET."""


@dataclass
class HtmlForm:
    """A form, with the controls that belong to it in the page's order."""

    node: Node
    controls: list[Node] = field(default_factory=list)
    labels: dict[str, Node] = field(default_factory=dict)
    """The page's labels, by the id of the control that each is for."""

    def owns(self, control: Node) -> bool:
        return any(own.mem_id == control.mem_id for own in self.controls)

    def named(self, name: str) -> list[Node]:
        """Return the fields with this name, or else this id, or else a name that ends as ctl00$Main$NAME."""
        fields = [(str(c.attrs["name"]), c) for c in self._fields()]
        whole = next((full for full, _ in fields if full.endswith(f"${name}")), None)
        return (
            [control for full, control in fields if full == name]
            or [control for _, control in fields if control.id == name]
            or [control for full, control in fields if full == whole]
        )

    def first_button(self) -> Node | None:
        buttons = [control for control in self.controls if is_button(control)]
        return min(buttons, key=_is_disabled_control, default=None)

    def submission(self, entries: Mapping[str, object], pressed: Node | None, encoding: str) -> Submission:
        """Return what is sent once the entries are made and a button or a postback link is pressed."""
        button = pressed if pressed is not None and is_button(pressed) else None

        def setting(name: str) -> str:
            if button is not None and f"form{name}" in button.attrs:
                return button.attrs[f"form{name}"] or ""
            return self.node.attrs.get(name) or ""

        accepted = (self.node.attrs.get("accept-charset") or "").replace(",", " ").split()
        encoding = next(filter(None, map(resolve_encoding, accepted)), encoding)
        encoding = "utf-8" if encoding.startswith("utf") else encoding
        pairs = self._pairs(entries, button)
        if pressed is not None and not (button and button.attrs.get("name")) and (event := postback(pressed)):
            pairs = [(name, event.get(name, value), is_file) for name, value, is_file in pairs]
            pairs += [(name, event[name], False) for name in event if not self.named(name)]
        data = [(_bytes(name, encoding), _bytes(value, encoding), is_file) for name, value, is_file in pairs]
        content_type = setting("enctype").lower() if setting("method").lower() == "post" else None
        return Submission(setting("action").strip(), *_encoded(data, content_type))

    def _fields(self) -> list[Node]:
        return [control for control in self.controls if control.attrs.get("name") and not _is_push(control)]

    def _pairs(self, entries: Mapping[str, object], button: Node | None) -> list[tuple[str, str, bool]]:
        """Return each name and value that is sent, and whether it stands for a file."""
        values = self._as_it_stands()
        for name, entry in entries.items():
            self._enter(values, name, entry)
        pairs = []
        for control in self.controls:
            name, kind = control.attrs.get("name") or "", _kind(control)
            if button is None or control.mem_id != button.mem_id:
                pairs += [(name, value, kind == "file") for value in values.get(control.mem_id, ())]
            elif kind == "image":
                pairs += [(f"{name}.{axis}" if name else axis, "1", False) for axis in "xy"]
            elif name:
                pairs.append((name, _attribute(control, "value", "Submit" * (control.tag == "input")), False))
        return pairs

    def _as_it_stands(self) -> Values:
        values: Values = {}
        chosen: dict[str | None, int] = {}
        for control in self._fields():
            if _kind(control) == "radio" and "checked" in control.attrs:
                # Of several radio buttons that are marked as checked, the last is.
                values.pop(chosen.get(control.attrs["name"], 0), None)
                chosen[control.attrs["name"]] = control.mem_id
            if not _is_disabled_control(control):
                values[control.mem_id] = _initial(control)
        return values

    def _enter(self, values: Values, name: str, entry: object) -> None:
        if not (fields := self.named(name)):
            known = dict.fromkeys(f.attrs["name"] for f in self._fields() if _kind(f) != "hidden")
            raise BadEntry(f"the form has no field {name!r}. {suggest(name, known)}")
        given = list(entry) if isinstance(entry, Sequence) and not isinstance(entry, str) else [entry]
        if boxes := [box for box in fields if _kind(box) in ("checkbox", "radio")]:
            self._tick(values, name, boxes, given)
            return
        # A hidden twin of a field only holds its default.
        fields = [f for f in fields if _kind(f) != "hidden"] or fields
        for at, control in enumerate(fields[: len(given) or 1]):
            own = given[at:] if at == len(fields) - 1 else given[at : at + 1]
            values[control.mem_id] = _entered(name, control, [_spelt(v) for v in own if v is not False])

    def _tick(self, values: Values, name: str, boxes: list[Node], given: list[object]) -> None:
        is_radio = _kind(boxes[0]) == "radio"
        if len(given) == 1 and isinstance(given[0], bool) and not (is_radio and len(boxes) > 1):
            ticked = set(range(len(boxes))) if given[0] else set()
        else:
            offered = [(_attribute(box, "value", "on"), self._label(box)) for box in boxes]
            ticked = {_choice(name, _spelt(value), offered) for value in given}
        if is_radio and len(ticked) > 1:
            raise BadEntry(f"the field {name!r} takes one value. Use `each` for one search a value")
        if is_radio and ticked:
            values |= {f.mem_id: [] for f in self.named(str(boxes[0].attrs["name"])) if _kind(f) == "radio"}
        for at, box in enumerate(boxes):
            values[box.mem_id] = [_attribute(box, "value", "on")] if at in ticked else []

    def _label(self, box: Node) -> str:
        label = self.labels.get(box.id or "") or markup.enclosing(box, "label")
        return markup.text(label) if label else ""


def read_forms(html: str, tree: LexborHTMLParser) -> list[HtmlForm]:
    """Return the forms of a page, given its markup and the tree that was parsed from it.

    A browser gives a control to the form that was open where its tag stood. The tree does not show that
    if <form> stands between <table> and <tr>, so a copy of the page with numbered tags is parsed too.
    """

    def numbered(tag: re.Match[str]) -> str:
        position = f" {_POSITION}={tag.start()} "
        return tag[0] + position if tag[0] else f"<template{position}></template>"

    listed = "form, input, select, textarea, button"
    copy = LexborHTMLParser(_FORM_TAGS.sub(numbered, html))
    nodes = tree.css(listed)
    tags = [*zip(copy.css(listed), nodes, strict=False), *((end, end) for end in copy.css("template"))]
    labels = {str(label.attrs["for"]): label for label in reversed(tree.css("label[for]"))}
    forms = {node.mem_id: HtmlForm(node, labels=labels) for node in nodes if node.tag == "form"}
    owners, open_form = {}, None
    positions = [(int(twin.attrs[_POSITION] or 0), node) for twin, node in tags if _POSITION in twin.attrs]
    for _, node in sorted(positions, key=lambda pair: pair[0]):
        if node.tag in ("form", "template"):
            open_form = node if node.tag == "form" else None
        owners[node.mem_id] = open_form
    by_id = {form.node.id: form.node for form in reversed(forms.values()) if form.node.id}
    for node in nodes:
        if "form" in node.attrs:
            owner = by_id.get(node.attrs["form"] or "")
        else:
            owner = owners.get(node.mem_id) or markup.enclosing(node, "form")
        if owner is not None and node.tag != "form":
            forms[owner.mem_id].controls.append(node)
    return list(forms.values())


def postback(node: Node) -> dict[str, str] | None:
    """Return what a link's script would enter before it submits the form."""
    script = f"{node.attrs.get('href') or ''} {node.attrs.get('onclick') or ''}"
    call = POSTBACK.search(script.replace("\\'", "'").replace("%20", " ").replace("%24", "$"))
    return {"__EVENTTARGET": call[2], "__EVENTARGUMENT": call[4]} if call else None


def href(node: Node) -> str | None:
    """Return where a link leads, unless that is up to a script."""
    target = (node.attrs.get("href") or "").strip()
    scripted = target.lower().startswith(("#", "javascript:")) or ("onclick" in node.attrs and postback(node))
    return target if target and not scripted else None


def clickable(node: Node) -> Node:
    """Return the link or button that an element is, or holds."""
    return node if node.tag == "a" else node.css_first("a, button, input") or node


def is_disabled(node: Node) -> bool:
    """Whether a link or button, or the element around it, is marked as disabled."""
    return any(
        "disabled" in element.attrs
        or element.attrs.get("aria-disabled") == "true"
        or any(name.lower().endswith("disabled") for name in (element.attrs.get("class") or "").split())
        for element in (node, node.parent)
        if element is not None and element.is_element_node
    )


def is_button(node: Node) -> bool:
    """Whether a click on the element submits its form."""
    if node.tag == "button":
        return _kind(node) not in ("button", "reset")
    return node.tag == "input" and _kind(node) in ("submit", "image")


def choices(select: Node) -> dict[str, str]:
    """Return the values that a drop-down list offers, each with its label."""
    return {_option_value(o): _option_label(o) for o in select.css("option") if not _is_disabled_option(o)}


def _kind(control: Node) -> str:
    return (control.attrs.get("type") or "").lower() if control.tag in ("input", "button") else ""


def _is_push(control: Node) -> bool:
    return control.tag == "button" or _kind(control) in ("submit", "image", "button", "reset")


def _attribute(node: Node, name: str, default: str) -> str:
    return node.attrs[name] or "" if name in node.attrs else default


def _is_disabled_control(control: Node) -> bool:
    """Whether a control is disabled, itself or by a fieldset outside whose first legend it stands."""
    inner = control
    while (outer := inner.parent) is not None:
        if outer.tag == "fieldset" and "disabled" in outer.attrs:
            legend = next((child for child in outer.iter() if child.tag == "legend"), None)
            if legend is None or legend.mem_id != inner.mem_id:
                return True
        inner = outer
    return "disabled" in control.attrs


def _initial(control: Node) -> list[str]:
    """Return what a field sends if nobody touches it."""
    kind, value = _kind(control), control.attrs.get("value") or ""
    if control.tag == "select":
        options = control.css("option")
        chosen = [option for option in options if "selected" in option.attrs]
        if "multiple" not in control.attrs:
            drops_down = (control.attrs.get("size") or "").strip() in ("", "0", "1")
            chosen = chosen[-1:] or [o for o in options if drops_down and not _is_disabled_option(o)][:1]
        return [_option_value(option) for option in chosen if not _is_disabled_option(option)]
    if control.tag == "textarea":
        return [control.text()]
    if kind in ("checkbox", "radio"):
        return [_attribute(control, "value", "on")] if "checked" in control.attrs else []
    if kind == "file" or (kind in _PATTERNS and not re.fullmatch(_PATTERNS[kind][0], value)):
        return [""]
    value = value if kind == "hidden" else re.sub("[\r\n]", "", value)
    return [value.strip(" \t\f") if kind in ("email", "url") else value]


def _entered(name: str, control: Node, given: list[str]) -> list[str]:
    if control.tag == "select":
        if len(given) > 1 and "multiple" not in control.attrs:
            raise BadEntry(f"the field {name!r} takes one value. Use `each` for one search a value")
        offered = list(choices(control).items())
        return [offered[at][0] for at in sorted({_choice(name, value, offered) for value in given})]
    pattern, example = _PATTERNS.get(_kind(control), ("(?s).*", ""))
    if wrong := next((value for value in given if value and not re.fullmatch(pattern, value)), None):
        raise BadEntry(f"the field {name!r} does not take {wrong!r}. Write it like {example}")
    return given


def _choice(name: str, wanted: str, offered: list[tuple[str, str]]) -> int:
    """Return the position of the choice with this value, or else this label, or else either in any case."""
    loose = " ".join(wanted.casefold().split())
    ways = (
        [value == wanted for value, _ in offered],
        [label == wanted for _, label in offered],
        [loose in (value.strip().casefold(), label.casefold()) for value, label in offered],
    )
    if matches := next(filter(any, ways), None):
        return matches.index(True)
    names = dict.fromkeys(filter(None, (label or value for value, label in offered)))
    remedy = "" if len(names) > 1 else " If a script fills it in, use a browser's steps, or post `data`."
    raise BadEntry(f"the field {name!r} offers no {wanted!r}. {suggest(wanted, names)}{remedy}")


def _is_disabled_option(option: Node) -> bool:
    group = markup.enclosing(option, "optgroup")
    return "disabled" in option.attrs or (group is not None and "disabled" in group.attrs)


def _option_value(option: Node) -> str:
    return _attribute(option, "value", re.sub("[ \t\r\n\f]+", " ", option.text()).strip(" "))


def _option_label(option: Node) -> str:
    return " ".join((option.attrs.get("label") or option.text()).split())


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _bytes(text: str, encoding: str) -> bytes:
    return re.sub("\r\n?|\n", "\r\n", text).encode(encoding, "xmlcharrefreplace")


def _encoded(data: list[tuple[bytes, bytes, bool]], enctype: str | None) -> tuple[bytes, str | None]:
    """Return a form's data in one of the three encodings that browsers know, and the type of the body."""
    if enctype == "text/plain":
        return b"".join(b"%s=%s\r\n" % (name, value) for name, value, _ in data), enctype
    if enctype != "multipart/form-data":
        query = "&".join(f"{quote_plus(name, '*')}={quote_plus(value, '*')}" for name, value, _ in data)
        return query.replace("~", "%7E").encode(), None if enctype is None else FORM_TYPE
    boundary, parts = sha256(repr(data).encode()).hexdigest()[:32].encode(), []
    for name, value, is_file in data:
        name = name.replace(b'"', b"%22").replace(b"\r\n", b"%0D%0A")
        file = b'; filename=""\r\nContent-Type: application/octet-stream' if is_file else b""
        head = b'Content-Disposition: form-data; name="%s"%s' % (name, file)
        parts.append(b"--%s\r\n%s\r\n\r\n%s\r\n" % (boundary, head, value))
    return b"".join(parts) + b"--%s--\r\n" % boundary, f"{enctype}; boundary={boundary.decode()}"
