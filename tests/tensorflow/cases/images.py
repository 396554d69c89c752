"""Resizing, sampling, colour, drawing and non-max suppression."""

import itertools

import numpy as np
import tensorflow as tf

from tests.tensorflow.parity import (
    WIDE,
    case,
    f32,
    floats,
    i32,
    raw,
)

IMAGES, FLAGS = floats(2, 7, 8, 4), (False, True)
COLOURS = np.concatenate([floats(2, 4, 5, 3, low=0, high=1), floats(2, 1, 5, 3, low=0, high=1).round()], 1)
CORNERS = floats(12, 2, low=0, high=0.5)
BOXES, SCORES = np.hstack([CORNERS, CORNERS + 0.6]), floats(12, low=0, high=1)
SAMPLINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
SIZES = ([3, 5], [14, 11], [1, 8])
WARPS = f32([[0.9, 0.3, -7.3, -0.2, 1.1, 0.6, 0.01, 0], [2.1, 0, 3.3, 0.1, -2.7, 4.2, 0, 0.02]])


def combined(boxes, scores):
    return [
        tf.image.combined_non_max_suppression(shared, scores[:, : tf.shape(shared)[1]], 3, total, 0.4, 0.2, pad, clip)
        for shared, total, pad, clip in [
            (boxes[:, :, :1], 4, False, True),
            (boxes, 30, False, False),
            (boxes, 30, True, True),
            (boxes[:, :0], 2, False, True),
        ]
    ]


CASES = {
    **{
        f"Resize{method} {flags}": case(
            lambda x, size, method=method, flags=flags: [
                getattr(raw, f"Resize{method}")(images=x, size=s, **flags) for s in (*SIZES, size)
            ],
            IMAGES * 40,
            i32([10, 4]),
            types=("float32", "uint8"),
        )
        for method, flags in itertools.product(("Bilinear", "NearestNeighbor", "Bicubic", "Area"), SAMPLINGS)
        if method != "Area" or "half_pixel_centers" not in flags
    },
    **{
        f"resize {method}": case(
            lambda x, m=method: [tf.image.resize(x, s, m, antialias=a) for s in SIZES[:2] for a in FLAGS], IMAGES
        )
        for method in ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")
    },
    "ScaleAndTranslate": case(
        lambda x, s: raw.ScaleAndTranslate(images=x, size=[9, 5], scale=s, translation=-s, kernel_type="box"),
        IMAGES,
        f32([1.3, 0.7]),
    ),
    "crops and pads": case(
        lambda x: [
            tf.image.resize_with_pad(x, 9, 5),
            tf.image.resize_with_crop_or_pad(x, 9, 5),
            tf.image.central_crop(x, 0.5),
        ],
        IMAGES,
    ),
    "CropAndResize": case(
        lambda x, boxes: [
            tf.image.crop_and_resize(x, boxes, [0, 1] * 6, s, m, 9.0)
            for s in SIZES[::2]
            for m in ("bilinear", "nearest")
        ],
        IMAGES,
        BOXES[:, [2, 1, 0, 3]],
    ),
    **{
        f"ImageProjectiveTransform {mode}": case(
            lambda x, t, mode=mode: [
                raw.ImageProjectiveTransformV2(
                    images=x, transforms=t[:1], output_shape=[9, 6], interpolation="NEAREST", fill_mode=mode
                ),
                raw.ImageProjectiveTransformV3(
                    images=x,
                    transforms=t,
                    output_shape=[9, 6],
                    fill_value=2.0,
                    interpolation="BILINEAR",
                    fill_mode=mode,
                ),
            ],
            IMAGES,
            WARPS,
        )
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    },
    "hsv": case(lambda x: [tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x)], COLOURS, types=WIDE),
    "colour adjustments": case(
        lambda x: [tf.image.adjust_hue(x, -0.3), tf.image.adjust_saturation(x, 1.6), tf.image.adjust_contrast(x, 0.4)],
        COLOURS,
    ),
    "image measures": case(
        lambda x: [
            tf.image.ssim(x, x**2, 1, 3),
            tf.image.sobel_edges(x),
            tf.image.per_image_standardization(x),
            tf.image.rot90(x),
        ],
        COLOURS,
        keep=[-1],
    ),
    "hard suppression": case(
        lambda b, s: [
            raw.NonMaxSuppression(boxes=b, scores=s, max_output_size=9, iou_threshold=0.3),
            raw.NonMaxSuppressionV2(boxes=b[:, ::-1], scores=s - 1, max_output_size=2, iou_threshold=0.3),
            tf.image.non_max_suppression(b, s, 9, 0.4, 0.3),
            tf.image.non_max_suppression(b[:0], s[:0], 9),
            raw.NonMaxSuppressionV4(
                boxes=b,
                scores=s,
                max_output_size=9,
                iou_threshold=0.4,
                score_threshold=0.3,
                pad_to_max_output_size=True,
            ),
        ],
        BOXES,
        SCORES,
    ),
    "soft suppression": case(
        lambda b, s, sigma: [
            tf.image.non_max_suppression_with_scores(b, s, most, 0.4, least, soft)
            for most, least, soft in [
                (9, 0.1, 0.0),
                (9, 0.1, 0.3),
                (30, -1.0, sigma),
                (4, 2.0, 0.3),
                (0, 0.0, 0.3),
                (9, 0.1, sigma * 0),
            ]
        ],
        BOXES,
        SCORES,
        f32(0.2),
    ),
    "suppression by overlaps": case(
        lambda o, s: tf.image.non_max_suppression_overlaps(o, s, 9, 0.8, 0.1), floats(12, 12, low=0, high=1), SCORES
    ),
    "padded suppression": case(
        lambda b, s: tf.image.non_max_suppression_padded(b, s, 5, 0.4, pad_to_max_output_size=True),
        BOXES,
        SCORES,
        keep=[1],
    ),
    "CombinedNonMaxSuppression": case(combined, BOXES.reshape(2, 3, 2, 4).repeat(2, 1), floats(2, 6, 2, low=0, high=1)),
    "ExtractGlimpse": case(
        lambda x, at: [
            f(
                input=x,
                size=[3, 4],
                offsets=at * (1 if n else 5),
                centered=c,
                normalized=n,
                noise="zero",
                uniform_noise=False,
            )
            for f, c, n in itertools.product((raw.ExtractGlimpse, raw.ExtractGlimpseV2), FLAGS, FLAGS)
        ],
        IMAGES,
        f32([[0.3, 0.9], [-0.4, 0.55]]),
    ),
    "DrawBoundingBoxes": case(
        lambda x, boxes: [
            tf.image.draw_bounding_boxes(x, boxes, floats(3, 4)),
            tf.image.draw_bounding_boxes(x[..., :3], boxes, floats(0, 4)),
            *(raw.DrawBoundingBoxes(images=y, boxes=boxes) for y in (x, x[..., :1])),
        ],
        floats(2, 30, 40, 4),
        np.stack([BOXES * 1.4 - 0.3, BOXES[:, [0, 3, 2, 1]] * f32([1, 0.5, 1, 2])]),
    ),
}
