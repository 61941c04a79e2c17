from pcsearch.cli import main

main()
