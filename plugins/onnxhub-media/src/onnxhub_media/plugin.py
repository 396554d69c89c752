"""The entry point. A library's rules are imported once the traced code has imported that library."""

from onnxhub.plugins import Registry

registry = Registry(
    "media",
    api=1,
    lazy_rules={
        "PIL.Image": "onnxhub_media.pillow_rules",
        "cv2": "onnxhub_media.opencv_rules",
        "librosa": "onnxhub_media.librosa_rules",
        **dict.fromkeys(("keras", "tf_keras"), "onnxhub_media.keras_rules"),
    },
)
