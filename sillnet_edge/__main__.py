from sillnet_edge.cli.app import main

main()
