from lrcli.cli.app import main

main()
