from unsway.cli import main

main()
