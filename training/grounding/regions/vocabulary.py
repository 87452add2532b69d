"""Names of common things. A box is worth proposing if it looks like any of them."""

from groundset.categories import COCO_SYNSETS

_OTHERS = """
man woman child baby crowd people face hair head hand arm leg shirt jacket coat dress pants shorts skirt hat
helmet glasses shoe swimsuit uniform scarf glove bag animal fish insect tree bush flower grass field rock
mountain hill sky cloud sun water wave pool beach snow road sidewalk building house tower bridge wall fence
window door stairs floor sign flag pole lamp tent statue painting toy ball stick rope swing slide guitar drum
microphone camera table desk shelf pillow blanket box basket plate glass food fruit vegetable drink
vehicle wheel
"""
THINGS = (*COCO_SYNSETS, *_OTHERS.split())
