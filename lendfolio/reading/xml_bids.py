"""The `<Bid>` elements of an XML export, a block at a time. Entities are refused, never expanded."""

from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from lendfolio.errors import InputError

Record = dict[str, str | None]


def xml_bids(name: str, blocks: Iterator[bytes]) -> Iterator[Record]:
    head = next(blocks)
    try:
        # Entities can only be declared before the root, so past it the standard, faster parser is safe.
        builder, document = _growing_tree()
        DefusedXMLParser(target=builder, encoding="utf-8", forbid_dtd=True).feed(head[: 2**16])
        if not len(document):
            raise ParseError("no element at the start")
        builder, document = _growing_tree()
        parser = XMLParser(target=builder, encoding="utf-8")
        for block in chain([head], blocks):
            parser.feed(block)
            yield from _take_bids(document, still_open=True)
        parser.close()
        yield from _take_bids(document, still_open=False)
    except DefusedXmlException:
        raise InputError(f"{name} has a DOCTYPE, and its entities are never expanded. Export a plain table.") from None
    except (ParseError, RecursionError) as error:
        raise InputError(f"{name} is cut off or is not sound XML: {error}. Download or export it again.") from None


def _growing_tree() -> tuple[TreeBuilder, Element]:
    builder = TreeBuilder()
    return builder, builder.start("document", {})


def _take_bids(parent: Element, still_open: bool) -> Iterator[Record]:
    """Yield the finished bids under `parent`, and drop all that is finished. Only its last child can be open."""
    finished = parent[: len(parent) - still_open]
    del parent[: len(finished)]
    for child in finished:
        if _is_bid(child):
            yield {**child.attrib, **{field.tag: field.text for field in child}}
        else:
            yield from _take_bids(child, still_open=False)
    if len(parent) and not _is_bid(parent[0]):
        yield from _take_bids(parent[0], still_open=True)


def _is_bid(element: Element) -> bool:
    return element.tag.rpartition("}")[2].lower() == "bid"
