"""TMX and XLIFF."""

import pytest

from lingo_dm import Corpus, LingoError, load_data


def tmx(*units, prologue=""):
    variants = (
        "".join(f'<tuv xml:lang="{lang}"><seg>{text}</seg></tuv>' for lang, text in u.items()) for u in units
    )
    body = "".join(f"<tu><note>n</note>{unit}</tu>\n" for unit in variants)
    return f'{prologue}<tmx version="1.4"><header srclang="en-US"/><body>\n{body}</body></tmx>'


DOG = {"de-DE": "Hund", "EN-us": "dog"}


def test_tmx_languages(write, pairs):
    write("a.tmx", tmx(DOG, {"en": "cat"}))
    assert pairs("a.tmx") == pairs("a.tmx", "eng", "de") == [("dog", "Hund"), ("cat", "")]
    assert pairs("a.tmx", "de", "en")[0] == ("Hund", "dog")
    assert next(Corpus("a.tmx").chunks()).line.tolist() == [2, 3]
    with pytest.raises(LingoError, match="de-DE, EN-us"):
        load_data("a.tmx", "en", "fr")


def test_tmx_never_guesses_between_languages_or_regions(write, pairs):
    write("a.tmx", tmx({"en": "bus", "pt-BR": "ônibus", "pt-PT": "autocarro"}))
    assert pairs("a.tmx", "pt_br", "pt-PT") == [("ônibus", "autocarro")]
    for languages in ((), ("en", "pt")):
        with pytest.raises(LingoError, match="pt-BR, pt-PT"):
            load_data("a.tmx", *languages)
    with pytest.raises(LingoError, match="tgt_lang"):
        load_data(write("b.tmx", tmx(DOG, {"en-US": "cat", "fr": "chat"})))


def test_tmx_inline_codes(write, pairs):
    text = '<it pos="end">}</it>a <hi>b<ph>&lt;img <sub>alt</sub>&gt;</ph></hi> <![CDATA[<c>]]><ut>x</ut>'
    assert pairs(write("a.tmx", tmx({"en": text, "de": "d"}))) == [("a b <c>", "d")]
    assert "3 inline code(s) removed" in next(Corpus("a.tmx").chunks()).note


@pytest.mark.parametrize(
    ("encoding", "options"), [("utf-16", {}), ("cp1252", {}), ("shift_jis", {"encoding": "shift_jis"})]
)
def test_the_declared_encoding(encoding, options, write, pairs):
    text = tmx({"en": "§", "de": "°"}, prologue=f'<?xml version="1.0" encoding="{encoding}"?>')
    assert pairs(write("a.tmx", text.encode(encoding)), **options) == [("§", "°")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tmx({"en": "&a;"}, prologue='<!DOCTYPE tmx [<!ENTITY a "aaaa">]>'), "entity"),
        (tmx({"en": "&a;"}, prologue='<!DOCTYPE tmx [<!ENTITY a SYSTEM "other.txt">]>'), "entity"),
        (tmx({"en": "&nbsp;"}, prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'), "entity"),
        (tmx({"en": "<hi>" * 200 + "</hi>" * 200}), "nested"),
        (tmx({"en": "a" * (3 << 20)}), "1 MiB"),
        (tmx({"e" * (3 << 20): "a"}), "1 MiB"),
        (tmx(DOG)[:-10], "line 3: not well-formed"),
        ("<html/>", "root element"),
        ("", "not well-formed"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message, write):
    with pytest.raises(LingoError, match=message):
        load_data(write("a.tmx", text), "en", "de")


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body><group><trans-unit id="1">
<source>A <g id="1">dog</g><x id="2"/><ph id="3">%s</ph></source><seg-source>A dog</seg-source>
<target><mrk mtype="seg">Ein Hund</mrk></target>
<alt-trans><source>A cat</source><target>Katze</target></alt-trans>
</trans-unit></group><trans-unit id="2"><source>Menu</source></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"
xmlns:mtc="urn:oasis:names:tc:xliff:matches:2.0"><file id="f"><unit id="1">
<mtc:matches><mtc:match ref="#s"><source>A cat</source><target>Katze</target></mtc:match></mtc:matches>
<segment><source>A<cp hex="0020"/><pc id="1">dog</pc><ph id="2"/></source><target>Ein Hund</target></segment>
<ignorable><source> </source></ignorable><segment><source>Menu</source></segment></unit></file></xliff>"""


@pytest.mark.parametrize("text", [XLIFF_1, XLIFF_2], ids=["1.2", "2.0"])
def test_xliff(text, write, pairs):
    write("a.xlf", text)
    assert pairs("a.xlf") == pairs("a.xlf", "en", "de") == [("A dog", "Ein Hund"), ("Menu", "")]
    assert pairs("a.xlf", "de", "en")[0] == ("Ein Hund", "A dog")
    with pytest.raises(LingoError, match="src_lang"):
        load_data("a.xlf", "en", "fr")


def test_real_files(public_data):
    assert len(load_data(public_data / "exchange/pontoon.fo.tmx", "en", "fo")) == 440
    assert len(load_data(public_data / "exchange/focus-ios.de.xliff", "en", "de")) == 258


def xliff(*units):
    body = "".join(f"<trans-unit id='{n}'>{unit}</trans-unit>\n" for n, unit in enumerate(units))
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="urn:sdl" xmlns:mq="MQXliff">'
        f'<file original="a.docx" source-language="en" target-language="de"><body>\n{body}</body></file></xliff>'
    )


def xliff_2(unit):
    return f'<xliff version="2.0" srcLang="en" trgLang="de"><file id="f"><unit id="u">{unit}</unit></file></xliff>'


def marked(**segments):
    return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in segments.items())


SEGMENTED = f"<source>One. Two.</source><seg-source><g id='1'>{marked(a='One.', b='Two.')}</g></seg-source>"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (marked(b="Zwei.", a="Eins."), [("One.", "Eins."), ("Two.", "Zwei.")]),
        (marked(b="Zwei."), [("One.", ""), ("Two.", "Zwei.")]),
        ("", [("One.", ""), ("Two.", "")]),
        ("Eins und zwei.", [("One. Two.", "Eins und zwei.")]),
        (marked(a="Eins.") + " Zwei.", [("One. Two.", "Eins. Zwei.")]),
        (marked(a="Eins.", c="Zwei."), [("One. Two.", "Eins. Zwei.")]),
    ],
)
def test_xliff_segments(target, expected, write, pairs):
    assert pairs(write("a.xlf", xliff(f"{SEGMENTED}<target>{target}</target>"))) == expected


@pytest.mark.parametrize(
    "text",
    [
        *(
            xliff(f"<source>dog</source><target {attribute}>Katze</target>")
            for attribute in ('state="new"', 'state="needs-review-translation"', 'equiv-trans="no"')
        ),
        xliff(
            f"<source>dog</source><seg-source>{marked(a='dog')}</seg-source><target>{marked(a='Katze')}</target>"
            '<sdl:seg-defs><sdl:seg id="a" conf="Draft"/></sdl:seg-defs>'
        ),
        xliff_2('<segment state="initial"><source>dog</source><target>Katze</target></segment>'),
    ],
    ids=range(5),
)
def test_unfinished_targets(text, write, pairs, note):
    assert pairs(write("a.xlf", text)) == [("dog", "")]
    assert pairs("a.xlf", "de", "en") == [("", "dog")]
    assert "1 unfinished target(s)" in note("a.xlf")


@pytest.mark.parametrize("state", ["translated", "final", "signed-off", "x-own"])
def test_finished_targets(state, write, pairs):
    text = xliff(f'<source>dog</source><target state="{state}">Hund</target>')
    assert pairs(write("a.xlf", text)) == [("dog", "Hund")]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('<x id="1" ctype="lb"/>', "a b"),
        ('<x id="1" ctype="lb"/><x id="2" ctype="x-html-br"/>', "a b"),
        (' <x id="1" ctype="lb"/>', "a b"),
        ('<x id="1" equiv-text="&#10;"/>', "a b"),
        ('<g id="1"><ph id="2">&lt;br /&gt;</ph></g>', "a b"),
        ('<ph type="lb"/>', "a b"),
        ("<ph>\\line </ph>", "a b"),
        ('<ph id="1" type="fmt" subType="xlf:lb"/>', "a b"),
        ('<bpt id="1">&lt;b&gt;</bpt>', "ab"),
        ('<mrk mtype="x-mq-tc" mq:tctype="del">c</mrk>', "ab"),
        ("<!-- c --><?pi d?>", "ab"),
    ],
)
def test_what_a_code_leaves_between_two_words(code, expected, write, pairs):
    assert pairs(write("a.xlf", xliff(f"<source>a{code}b</source>"))) == [(expected, "")]


def test_a_line_break_that_xliff_2_keeps_apart(write, pairs):
    data = '<originalData><data id="d">&lt;br/&gt;</data></originalData>'
    text = xliff_2(f'{data}<segment><source>a<ph id="1" dataRef="d"/>b</source></segment>')
    assert pairs(write("a.xlf", text)) == [("a b", "")]


def test_a_document_embedded_in_the_header(write, pairs):
    header = f"<header><internal-file>{'A' * (12 << 20)}</internal-file></header><body>"
    assert pairs(write("a.sdlxliff", xliff("<source>dog</source>").replace("<body>", header))) == [
        ("dog", "")
    ]


@pytest.mark.parametrize("declared", ["utf-16", "UTF-16LE", "ISO-8859-1"])
def test_xml_converted_to_utf8_that_declares_its_old_encoding(declared, write, pairs):
    text = tmx({"en": "size", "de": "Größe"}, prologue=f'<?xml version="1.0" encoding="{declared}"?>')
    assert pairs(write("a.tmx", text)) == pairs(write("a.xml", text)) == [("size", "Größe")]


def test_line_numbers_far_down_a_file(write):
    unit = (
        '<tu>\n <tuv xml:lang="en">\n  <seg>a</seg>\n </tuv>\n <tuv xml:lang="de"><seg>b</seg></tuv>\n</tu>\n'
    )
    (chunk,) = Corpus(write("a.tmx", f"<tmx><body>\n{unit * 12_000}</body></tmx>")).chunks()
    assert chunk.line.tolist() == list(range(2, 72_002, 6))


PO = r"""msgid ""
msgstr ""
"Language: ar\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=4; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : 3;\n"

msgctxt "menu"
msgid "Say "
"\"hi\""
msgstr "a\nb"

#, fuzzy, c-format
msgid "Open"
msgstr "guess"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "none"
msgstr[1] "one"
msgstr[2] "two"
msgstr[3] "several"

#~ msgid "Old"
#~ msgstr "old"
"""


def test_gettext(write, pairs, note):
    expected = [('Say "hi"', "a\nb"), ("Open", ""), ("%d file", "one"), ("%d files", "several")]
    assert pairs(write("a.po", PO)) == pairs("a.po", "en", "ar") == expected
    assert pairs("a.po", "ar", "en") == [pair[::-1] for pair in expected]
    assert next(Corpus("a.po").chunks()).line.tolist() == [7, 12, 16, 16]
    assert all(part in note("a.po") for part in ("1 fuzzy", "2 further plural", "1 obsolete"))
    with pytest.raises(LingoError, match="translates into ar"):
        load_data("a.po", "en", "de")


def test_gettext_charsets_directions_and_damage(write, pairs):
    text = (
        'msgid ""\nmsgstr "Content-Type: text/plain; charset=ISO-8859-1\\n"\n\nmsgid "size"\nmsgstr "Größe"\n'
    )
    assert pairs(write("de.po", text.encode("latin-1")), "de", "en") == [("Größe", "size")]
    with pytest.raises(LingoError, match="Language: "):
        load_data(write("messages.po", text), "de", "en")
    for damaged in (text[:-3], text + "stray words\n"):
        with pytest.raises(LingoError, match=r"a\.po, line [56]"):
            load_data(write("a.po", damaged))
