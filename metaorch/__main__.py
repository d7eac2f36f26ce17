from metaorch.cli.app import main

main()
