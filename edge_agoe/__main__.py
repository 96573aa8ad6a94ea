from edge_agoe.cli import main

main()
