"""Where pseudo attention labels come from, and how words find them."""

from typing import Annotated, Literal

from msgspec import Meta

from groundset.options import Options

MASK_RCNN = "maskrcnn_resnet50_fpn_coco"

Matching = Literal["wordnet", "literal"]


class AttentionOptions(Options, frozen=True):
    segmenter: Annotated[
        str, Meta(description=f"gives the masks: a YOLO-seg .pt file, or {MASK_RCNN} or its .pth file")
    ] = "yolo26n-seg.pt"
    segmenter_side: Annotated[
        int, Meta(ge=64, multiple_of=32, description="the segmenter's input, in pixels")
    ] = 448
    mask_confidence: Annotated[
        float, Meta(ge=0.1, le=1, description="the lowest score of an object whose mask is used")
    ] = 0.25
    coco_masks: Annotated[
        tuple[str, ...],
        Meta(description="a COCO instances file, whose masks replace the segmenter's; may be repeated"),
    ] = ()
    matching: Annotated[
        Matching, Meta(description="how words find labels: by lemmas and WordNet, or literally as published")
    ] = "wordnet"
