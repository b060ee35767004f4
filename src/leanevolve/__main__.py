from leanevolve.cli.app import main

main()
