from keras_w3.cli.main import main

main(prog_name="keras-w3")
