#include <security/pam_appl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/mem.h"
#include "run/login/session.h"
#include "sys/library.h"

#define PAM_LIBRARY "libpam.so.0"
#define PAM_SERVICE_NAME "aecron"

struct session {
    pam_handle_t *handle;
    struct rlimit limits[RLIM_NLIMITS]; /* as they were before */
    char complaint[160];                /* the first line of a module's last error message */

    LIBRARY_FUNCTION(pam_start);
    LIBRARY_FUNCTION(pam_set_item);
    LIBRARY_FUNCTION(pam_acct_mgmt);
    LIBRARY_FUNCTION(pam_setcred);
    LIBRARY_FUNCTION(pam_open_session);
    LIBRARY_FUNCTION(pam_getenvlist);
    LIBRARY_FUNCTION(pam_close_session);
    LIBRARY_FUNCTION(pam_end);
    LIBRARY_FUNCTION(pam_strerror);
};

static bool load(struct session *session, struct error *err)
{
    void *library = dlopen(PAM_LIBRARY, RTLD_NOW | RTLD_GLOBAL);

    if (library && LIBRARY_LOAD(session, library, pam_start) &&
        LIBRARY_LOAD(session, library, pam_set_item) &&
        LIBRARY_LOAD(session, library, pam_acct_mgmt) &&
        LIBRARY_LOAD(session, library, pam_setcred) &&
        LIBRARY_LOAD(session, library, pam_open_session) &&
        LIBRARY_LOAD(session, library, pam_getenvlist) &&
        LIBRARY_LOAD(session, library, pam_close_session) &&
        LIBRARY_LOAD(session, library, pam_end) && LIBRARY_LOAD(session, library, pam_strerror))
        return true;
    return error_set(err, "cannot load PAM: %s", dlerror());
}

static void keep_complaint(struct session *session, const char *message)
{
    size_t length = strcspn(message, "\n");

    if (length > 0 && message[length - 1] == '.')
        length--;
    snprintf(session->complaint, sizeof(session->complaint), "%.*s", (int)length, message);
}

/* Nobody is there to read a notice or to answer a question. An error message is kept, because a
 * stack such as Debian's turns every refusal into the status "Authentication failure". */
static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
                    void *context)
{
    struct session *session = context;

    for (int i = 0; i < count; i++) {
        if (messages[i]->msg_style != PAM_TEXT_INFO && messages[i]->msg_style != PAM_ERROR_MSG)
            return PAM_CONV_ERR;
        if (messages[i]->msg_style == PAM_ERROR_MSG && messages[i]->msg)
            keep_complaint(session, messages[i]->msg);
    }
    *responses = mem_zalloc((size_t)count * sizeof(**responses));
    return PAM_SUCCESS;
}

static bool passed(struct session *session, int status, const char *what, const char *user,
                   struct error *err)
{
    if (status == PAM_SUCCESS) {
        *session->complaint = '\0';
        return true;
    }
    error_format(err, 0, "PAM refused %s \"%s\": %s; see /etc/pam.d/" PAM_SERVICE_NAME, what, user,
                 *session->complaint ? session->complaint
                                     : session->pam_strerror(session->handle, status));
    if (session->handle)
        session->pam_end(session->handle, status);
    return false;
}

static bool begin(struct session *pam, const char *user, struct error *err)
{
    const struct pam_conv conversation = {.conv = converse, .appdata_ptr = pam};

    /* Rules in access.conf and time.conf know scheduled jobs by the terminal "cron". */
    return passed(pam, pam->pam_start(PAM_SERVICE_NAME, user, &conversation, &pam->handle),
                  "to start for", user, err) &&
           passed(pam, pam->pam_set_item(pam->handle, PAM_TTY, "cron"), "to start for", user,
                  err) &&
           passed(pam, pam->pam_acct_mgmt(pam->handle, 0), "the account", user, err) &&
           passed(pam, pam->pam_setcred(pam->handle, PAM_ESTABLISH_CRED | PAM_SILENT),
                  "credentials for", user, err) &&
           passed(pam, pam->pam_open_session(pam->handle, PAM_SILENT), "a session for", user, err);
}

bool session_open(const struct account *account, struct session **session, struct error *err)
{
    struct session *made = mem_zalloc(sizeof(*made));

    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &made->limits[resource]);
    /* The groups come first, because pam_group adds to them. */
    if (!load(made, err) || !account_join_groups(account, err) ||
        !begin(made, account->name, err)) {
        free(made);
        return false;
    }
    *session = made;
    return true;
}

char **session_environment(struct session *session)
{
    return session ? session->pam_getenvlist(session->handle) : NULL;
}

void session_lift_limits(const struct session *session)
{
    for (int resource = 0; session && resource < RLIM_NLIMITS; resource++)
        setrlimit(resource, &session->limits[resource]);
}

void session_close(struct session *session)
{
    if (!session)
        return;
    int status = session->pam_close_session(session->handle, PAM_SILENT);
    session->pam_setcred(session->handle, PAM_DELETE_CRED | PAM_SILENT);
    session->pam_end(session->handle, status);
    free(session);
}
