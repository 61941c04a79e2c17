from pcsearch.cli import program

program()
