export const HELP = `leasehold: distributed locks on Redis

Usage:
  leasehold run NAME [options] -- COMMAND [ARG...]   run a command while holding a lock
  leasehold ls [PATTERN]                             list what is held
  leasehold inspect NAME                             show holders, time left and waiters
  leasehold release --force NAME                     free a lock, whoever holds it
  leasehold doctor                                   check that the server is safe for locks

Options:
  --url URL          the server, or any node of a cluster (default: $REDIS_URL)
  --sentinel NAME    each --url is a sentinel, which knows the primary as NAME
  --cluster          each --url is a node of one cluster
  --quorum           each --url is an independent server, and a majority decides
  --prefix TEXT      put before every name
  --cacert FILE      for TLS: the authorities to trust
  --cert FILE        for TLS: the client's certificate, with --key FILE
  --json             print results and errors as JSON
  -h, --help         print this
  --version          print the version

Options of run:
  --wait TIME        how long to wait for the lock: 0, 90s, 5m, forever (default: 30s)
  --ttl TIME         the lease, which is renewed while the command runs (default: 10s)
  --kind KIND        lock, fair, fenced, read or write (default: lock)
  --replicas WHO     who must acknowledge the lock: all, any, none or a number

Environment:
  LEASEHOLD_USERNAME and LEASEHOLD_PASSWORD replace the URL's; with --sentinel they are the
  primary's. The command is given LEASEHOLD_TOKEN, the fencing token, and LEASEHOLD_NAME.

Exit codes:
  0    done; run passes on the command's own code, or 128 + its signal
  1    release found nothing held, or doctor found a fault
  64   bad arguments                     75   someone else holds the lock
  65   the name is a key of other data   76   the lease could not be kept
  69   no answer from the server         77   the login or a permission was refused
  70   any other failure                 78   the server is unsafe, or replicas lag
  126  the command cannot be run         127  the command was not found
`;
