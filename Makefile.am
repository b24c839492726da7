# One Makefile builds everything; each directory lists its own files in local.am. The programs land in
# bin/, sbin/ and libexec/ of the build tree, as when installed, and so find each other in both.

AM_CPPFLAGS = -D_GNU_SOURCE -include autoconfig.h -I$(srcdir)/src \
	-DSBINDIR='"$(sbindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	$(YAML_CFLAGS) $(SQLITE_CFLAGS) $(JANSSON_CFLAGS) $(CURL_CFLAGS) \
	$(PCRE2_CFLAGS) $(SANDBOX_CFLAGS) \
	$(SYSTEMD_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-fstack-protector-strong $(WERROR) $(SANITIZERS)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro -Wl,-z,now $(SANITIZERS)
ARFLAGS = cr

# Each library imports only from those after it.
LAYERS = src/libfiles.a src/libstore.a src/libconfig.a src/libengine.a src/libprotocol.a \
	src/libjob.a src/libschedule.a src/libae.a src/libsys.a src/libbase.a

noinst_LIBRARIES = $(LAYERS)
bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS =
dist_doc_DATA = README.md NEWS.md
EXTRA_DIST = HACKING.md contrib/dev contrib/capture.py .clang-format .clang-tidy .flake8
CLEANFILES = $(EXTRA_PROGRAMS)
INSTALL_EXEC_HOOKS =
UNINSTALL_HOOKS =

include src/base/local.am
include src/sys/local.am
include src/ae/local.am
include src/schedule/local.am
include src/job/local.am
include src/protocol/local.am
include src/engine/local.am
include src/config/local.am
include src/store/local.am
include src/run/local.am
include src/run/confine/local.am
include src/files/local.am
include src/notify/local.am
include src/unit/local.am
include src/cluster/local.am
include src/daemon/local.am
include src/ctl/local.am
include etc/local.am
include man/local.am
include contrib/local.am
include contrib/packaging/local.am
include tests/local.am
include tests/bench/local.am

install-exec-hook: $(INSTALL_EXEC_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)
