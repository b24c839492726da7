# For Fedora and RHEL. "make rpm" builds it, and gives it the version.

%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
%{!?_userunitdir:%global _userunitdir /usr/lib/systemd/user}

Name:           aecron
Version:        %{aecron_version}
Release:        1%{?dist}
Summary:        Job scheduler that can say what ran, what did not, and why
License:        LicenseRef-aecron
Source0:        aecron-%{version}.tar.gz

BuildRequires:  gcc make pkgconfig systemd-rpm-macros uthash-devel pam-devel
BuildRequires:  pkgconfig(jansson) pkgconfig(libcurl) pkgconfig(libsystemd)
BuildRequires:  pkgconfig(sqlite3) pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(libcap) pkgconfig(libseccomp) pkgconfig(libpcre2-8) pkgconfig(ncursesw)
# aecron-run loads libcap, libpam and libseccomp with dlopen, where rpm sees none.
Requires:       libcap libseccomp pam
Recommends:     ca-certificates tzdata

%description
aecron runs jobs on cron schedules, at intervals, once, or after other jobs.
It keeps the result and output of each run, and has timeouts, retries, locks,
catch-up after downtime, alerts and Prometheus metrics.

This package lives beside cronie, and runs only the jobs in /etc/aecron/jobs.d
and those added with aectl.

%package cron
Summary:        aecron in place of cronie, at and anacron
Requires:       %{name} = %{version}-%{release}
Requires:       crontabs
Provides:       cronie cronie-anacron at dailyjobs
Conflicts:      cronie cronie-anacron cronie-noanacron at

%description cron
This package has aecron run /etc/crontab, /etc/cron.d, /etc/anacrontab and the
crontabs in /var/spool/cron, and supplies the crontab, at, atq, atrm and batch
commands. It takes over the pending jobs of at.

The crontabs stay where they are, so installing cronie again hands them back.

%prep
%setup -q

%build
%configure --with-pam --with-sandbox --with-curl --with-systemd --with-ncurses \
    --enable-cron-commands --docdir=%{_docdir}/aecron
%make_build

%install
%make_install systemunitdir=%{_unitdir} userunitdir=%{_userunitdir}
examples=%{buildroot}%{_docdir}/aecron/examples
rm -r $examples/init $examples/aecron.pam
here=contrib/packaging/rpm etc=%{buildroot}%{_sysconfdir}
install -d $etc/aecron/jobs.d $etc/aecron/aecrond.d
install -d -m 700 %{buildroot}/var/spool/cron
install -D -m 644 $here/aecron.pam $etc/pam.d/aecron
install -D -m 644 $here/0hourly $etc/cron.d/0hourly
install -m 644 $here/anacrontab $etc/anacrontab
install -m 644 /dev/null $etc/cron.deny
echo "system_crontabs: true" >$etc/aecron/aecrond.d/10-aecron-cron.yaml
ln -s aecron.service %{buildroot}%{_unitdir}/crond.service

%post
%{?systemd_post:%systemd_post aecron.service}
:

%preun
%{?systemd_preun:%systemd_preun aecron.service}
:

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart aecron.service}
:

# cronie has gone by now, so its crontabs would not run until somebody started aecrond.
%posttrans cron
export AECRON_SOCKET=/run/aecron/control.sock
systemctl -q enable aecron.service || :
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload && systemctl reload-or-restart aecron.service || :
fi
if [ -n "$(find /var/spool/at -maxdepth 1 -name '[a-zA-Z]?????????????' 2>/dev/null)" ]; then
    aectl import --format atd /var/spool/at ||
        echo "aecron-cron: warning: jobs are left in /var/spool/at; with aecrond running," \
            "take them over with: aectl import --format atd /var/spool/at" >&2
fi

# The daemon lets go of the crontabs before another cron starts on them.
%postun cron
AECRON_SOCKET=/run/aecron/control.sock aectl reload >/dev/null 2>&1 || :

%files
%dir %{_sysconfdir}/aecron
%dir %{_sysconfdir}/aecron/aecrond.d
%dir %{_sysconfdir}/aecron/jobs.d
%config(noreplace) %{_sysconfdir}/pam.d/aecron
%{_bindir}/aectl
%{_sbindir}/aecrond
%{_libexecdir}/aecron
%{_unitdir}/aecron.service
%{_unitdir}/aecron-runs.service
%{_userunitdir}/aecron.service
%{_userunitdir}/aecron-runs.service
%{_datadir}/aecron
%{_datadir}/bash-completion/completions/aectl
%{_datadir}/fish/vendor_completions.d/aectl.fish
%{_datadir}/zsh/site-functions/_aectl
%{_docdir}/aecron
%{_mandir}/man?/aec*

%files cron
%{_sysconfdir}/aecron/aecrond.d/10-aecron-cron.yaml
%dir %{_sysconfdir}/cron.d
%config(noreplace) %{_sysconfdir}/cron.d/0hourly
%config(noreplace) %{_sysconfdir}/anacrontab
%config(noreplace) %{_sysconfdir}/cron.deny
%dir %attr(700,root,root) /var/spool/cron
%{_bindir}/at*
%{_bindir}/batch
%{_bindir}/crontab
%{_unitdir}/crond.service
%{_mandir}/man?/at*
%{_mandir}/man?/crontab*
