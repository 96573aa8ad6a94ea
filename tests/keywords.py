"""XMP as digiKam and Lightroom write it."""

SPACES = {
    "digiKam:TagsList": "http://www.digikam.org/ns/1.0/",
    "lr:hierarchicalSubject": "http://ns.adobe.com/lightroom/1.0/",
    "dc:subject": "http://purl.org/dc/elements/1.1/",
}


def xmp(tag, *keywords):
    items = "".join(f"<rdf:li>{each}</rdf:li>" for each in keywords)
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:{tag.split(":")[0]}="{SPACES[tag]}"><{tag}><rdf:Bag>{items}'
        f"</rdf:Bag></{tag}></rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()
