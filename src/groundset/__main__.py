from groundset.cli.main import main

raise SystemExit(main())
