from onnxhub.cli import main

main(prog_name="onnxhub")
