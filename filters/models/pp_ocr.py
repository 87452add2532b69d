"""PP-OCR's text detector, with RapidOCR's thresholds. It comes as ONNX, and runs in ONNX Runtime."""

import cv2
import numpy as np
from PIL import Image

from groundset.errors import GroundsetError
from groundset.filters.models.word_boxes import covered_share
from groundset.store.catalog import Weights

SHORT_SIDE = 736  # on smaller inputs it takes any central object for one huge letter
LONG_SIDE = 2000


class PpOcr:
    def __init__(self, weights: Weights) -> None:
        import onnxruntime
        from rapidocr.ch_ppocr_det.utils import DBPostProcess

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(weights.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            raise GroundsetError(f"{weights.path} is not an ONNX model: {error}") from None
        self._boxes = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)

    def text_area(self, image: Image.Image, limit: float) -> float:
        scale = min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
        width, height = (32 * max(round(length * scale / 32), 1) for length in image.size)
        bgr = cv2.resize(np.asarray(image), (width, height))[..., ::-1]
        batch = bgr.transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1
        (heat,) = self._session.run(None, {self._session.get_inputs()[0].name: batch})
        boxes, _ = self._boxes(heat, (height, width))
        return covered_share(list(boxes), (width, height))
