# Settings of aecrond; see aecron.yaml(5). Copy this to /etc/aecron/, or for your own daemon to
# ~/.config/aecron/, and remove the # from the keys that you want. Files in aecrond.d/ beside it
# override it, in order of name.

# These are the defaults.

#history:
#  keep: 90d
#  max_size: 512M
#max_runs: 4096
#drain: 5s
#idle_timeout: 5m
#sendmail: /usr/sbin/sendmail

# Load changed files without being asked. With false, "aectl diff" shows what "aectl reload" will do.
#auto_reload: true

# Copy the output of your jobs to systemd's journal.
#journal_output: false

# Also run /etc/crontab, /etc/cron.d, users' crontabs and /etc/anacrontab.
#system_crontabs: false

# The most that each unprivileged user may have.
#users:
#  max_jobs: 10000
#  max_connections: 64
#  max_runs: 256

# The rest are examples.

# Places to send alerts to. Other users' jobs may name a shared one. Those users can see its mail
# address or command, but not its URL.
#notifiers:
#  ops:
#    mail: ops@example.org
#    shared: true
#  chat:
#    webhook: ${CHAT_URL}
#    format: slack                    # or discord, teams, ntfy, json
#    env_file: /etc/aecron/chat.env   # has the line CHAT_URL=https://...
#  phone:
#    webhook: https://ntfy.example.org/alerts
#    format: ntfy
#    headers:
#      Authorization: Bearer ${NTFY_TOKEN}
#    env_file: /etc/aecron/chat.env
#    proxy: http://proxy.example.org:3128
#    ca_file: /etc/aecron/ca.pem

# Tell these notifiers when a job in a crontab fails, hangs or recovers.
#crontab_alerts: [chat]

# Keys for your YAML and added jobs that lack them. Crontabs and other users' jobs get none.
#defaults:
#  timeout: 12h
#  notify: {to: [ops]}

# Dates that any job can name in `except`.
#calendars:
#  holidays: [2031-12-25, 2031-12-26, 2032-01-01]
#  freeze: 2031-12-20..2032-01-02

# Let Nagios see the health of root's jobs, and a team run, pause and kill those with its tag.
#access:
#  - {group: nagios, allow: health}
#  - {group: webdev, allow: operate, tags: [web]}

# Let two runs hold this lock at once.
#locks:
#  uplink: 2

# For the textfile collector of Prometheus's node exporter.
#metrics:
#  textfile: /var/lib/prometheus/node-exporter/aecron.prom

# Jobs with "cluster: true" run on one of the hosts that have this; see aecron-cluster(7).
#cluster:
#  name: shop
#  etcd: ["http://10.0.0.1:2379", "http://10.0.0.2:2379", "http://10.0.0.3:2379"]
