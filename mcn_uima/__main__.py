from mcn_uima.cli import main

main(prog_name="mcn-uima")
