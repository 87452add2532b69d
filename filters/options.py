"""What the gates ask of an image, which models they use, and where those run."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from groundset.options import Options

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "basic": {},
    "paper": {"top_classes": 1, "similarity": "wu-palmer"},
}
MODEL_SETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "hub": {
        "detector": "facebook/detr-resnet-50",
        "min_confidence": 0.9,  # DETR's softmax scores run far higher than YOLO's
        "text_model": "PP-OCRv6_det_small.onnx",
    },
}


def _share(description: str) -> Meta:
    return Meta(ge=0, le=1, description=description)


class GateOptions(Options, frozen=True):
    preset: Annotated[
        Literal["default", "basic", "paper"], Meta(description="a named choice of the gates' settings")
    ] = "default"
    min_queries: Annotated[int, Meta(ge=0, description="the fewest queries that a post may have")] = 1
    categories: Annotated[
        tuple[str, ...],
        Meta(
            description="the topics wanted, as words or WordNet senses: dog,crane.n.05 (default: COCO's 80)"
        ),
    ] = ()
    top_classes: Annotated[
        int, Meta(ge=1, le=100, description="how many of the likeliest ImageNet classes count; paper: 1")
    ] = 5
    similarity: Annotated[
        Literal["kinds", "wu-palmer"],
        Meta(description="with kinds, any kind of a category scores 1; paper: wu-palmer"),
    ] = "kinds"
    min_similarity: Annotated[float, _share("the lowest similarity of a class to a category")] = 0.95
    min_objects: Annotated[int, Meta(ge=0, description="the fewest objects that an image may have")] = 2
    min_confidence: Annotated[float, _share("the confidence above which an object counts; hub: 0.9")] = 0.25
    max_text_area: Annotated[float, _share("the largest share of an image that text may cover")] = 0.05
    craft_peak: Annotated[float, _share("the character score that a word must reach somewhere")] = 0.7
    craft_link: Annotated[float, _share("the link score that joins characters into a word")] = 0.4
    craft_low: Annotated[float, _share("the character score at a word's edge")] = 0.4


class ModelOptions(Options, frozen=True):
    model_set: Annotated[
        Literal["standard", "hub"], Meta(description="hub uses DETR and PP-OCR, which need no GitHub")
    ] = "standard"
    topic_model: Annotated[
        str, Meta(description="a timm ImageNet classifier: a Hugging Face repository or a folder")
    ] = "timm/efficientnet_b0.ra_in1k"
    detector: Annotated[str, Meta(description="an Ultralytics .pt file, or a DETR repository or folder")] = (
        "yolo26n.pt"
    )
    text_model: Annotated[str, Meta(description="a CRAFT .pth file or a PP-OCR detector's .onnx file")] = (
        "craft_mlt_25k.pth"
    )
    spacy_model: Annotated[str, Meta(description="an English spaCy pipeline: a package or a folder")] = (
        "en_core_web_sm"
    )


class EngineOptions(Options, frozen=True):
    engine: Annotated[
        Literal["tuned", "torch"],
        Meta(description="tuned is OpenVINO on a CPU and half precision on a GPU; torch is plain f32"),
    ] = "tuned"
    device: Annotated[
        str, Meta(pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N")
    ] = "auto"
    workers: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="images judged at once (default: one per core)")
    ] = None
