AC_INIT([aecron], [0.2.0])
AC_CONFIG_SRCDIR([src/base/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([autoconfig.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SYS_LARGEFILE
AC_CHECK_SIZEOF([long])
AS_IF([test "$ac_cv_sizeof_long" = 4],
    [AC_DEFINE([_TIME_BITS], [64], [A time_t of 32 bits ends in 2038.])])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG
AC_CHECK_FUNCS([malloc_trim])
AC_SEARCH_LIBS([timer_create], [rt])

PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.32])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([PCRE2], [libpcre2-8])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing (Debian: uthash-dev)])])
AC_DEFINE([uthash_fatal(message)], [abort()], [Running out of memory aborts, here as elsewhere.])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

dnl AECRON_OPTIONAL(option, PREFIX, pkg-config name, what is lost without it, [header])
dnl With a header, that alone is looked for.
AC_DEFUN([AECRON_OPTIONAL], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $4])], [], [with_$1=check])
    AS_IF([test "$with_$1" != no], [
        m4_ifval([$5], [AC_CHECK_HEADER([$5], [found=yes], [found=no])],
            [PKG_CHECK_MODULES([$2], [$3], [found=yes], [found=no])])
        AS_IF([test $found = yes], [AC_DEFINE([HAVE_$2], [1], [Define to build with $4.])],
            [test "$with_$1" = yes], [AC_MSG_ERROR([$3 is missing])],
            [AC_MSG_WARN([$3 is missing: building without $4])])
        with_$1=$found])
    AM_CONDITIONAL([HAVE_$2], [test "$with_$1" = yes])])
dnl libpam is loaded at run time. Debian 13's pam.pc needs a package that libpam0g-dev does not.
AECRON_OPTIONAL([pam], [PAM], [pam], [PAM sessions], [security/pam_appl.h])
AECRON_OPTIONAL([curl], [CURL], [libcurl], [webhooks, pings and clusters])
AECRON_OPTIONAL([sandbox], [SANDBOX], [libcap >= 2.32 libseccomp >= 2.5], [the key sandbox])
AECRON_OPTIONAL([systemd], [SYSTEMD], [libsystemd >= 247], [jobs that start a systemd unit])
AECRON_OPTIONAL([ncurses], [NCURSES], [ncursesw], [aectl top])

AC_ARG_ENABLE([cron-commands],
    [AS_HELP_STRING([--enable-cron-commands], [install crontab, at, atq, atrm and batch])])
AM_CONDITIONAL([CRON_COMMANDS], [test "$enable_cron_commands" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
    [AC_SUBST([SANITIZERS], ["-fsanitize=address,undefined -fno-sanitize-recover=all"])])

dnl Distributions install python3-redis and its like for the system's interpreter only.
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
