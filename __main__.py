from clearance.program import main

main()
