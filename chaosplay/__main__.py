from chaosplay.cli import main

main()
