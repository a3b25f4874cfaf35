"""Which operations count as reads, writes and deletes."""

import pytest

from support.documents import document, loaded
from transom.openapi.effects import looks_like_a_read


def tool_for(route, name, summary=""):
    method, path = route.split()
    operation = {"operationId": name, "summary": summary}
    [tool] = loaded(document({path: {method.lower(): operation}})).apis[0].tools
    return tool


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("POST /a", "bulk_delete_runs", ""),
        ("POST /a", "indexes.documents.removeBatch", ""),
        ("POST /a", "deleteSearchIndex", ""),
        ("POST /a", "search_index_clear", ""),
        ("PUT /a", "vm_terminate_now", ""),
        ("POST /a", "emptyTrash", ""),
        ("POST /a", "getAndDeleteMessage", ""),
        ("POST /a", "bulk_delete_restore_points", ""),
        ("POST /devices/{id}/wipe", "deviceAction", ""),
        ("POST /v1/{name}:purge", "Documents_Run", ""),
        ("POST /items/batchdelete", "updateItems", ""),
        ("POST /items/delete-batch/{kind}", None, ""),
        ("POST /a", "kick", "Removes a user from a room"),
        ("POST /a", "flush", "[Beta] Permanently delete old logs"),
        ("POST /a", "trash_empty_create", "Empties the bin"),
        ("PATCH /a", "updateCache", "Clear cache"),
        ("POST /a", "SearchController_deleteIndex", ""),
        ("POST /a", "list_remove_member", ""),
        ("POST /a", "dataSet_removeRows", ""),
        ("POST /a", "updateUserRemoveRole", "Remove role"),
        ("POST /a", "update_queue_clear", "Clear update queue"),
        ("POST /devices/{id}/wipe", "command", "Send a wipe command"),
        ("POST /a", "users_bulk_delete_create", "Create a job to delete users"),
        ("POST /a", "restore_point_delete", "Restore point delete"),
        ("POST /host.cleanIdleDisks", "host-cleanIdleDisks", ""),
        ("POST /host.killWorker", "host-killWorker", ""),
        ("POST /previewSite.delete", "previewSite-delete", ""),
        ("GET /previewSite.delete", "previewSite-delete", ""),
        ("POST /a", "preview_site_delete", ""),
        ("POST /a", "updateChannel_removeUser", ""),
        ("POST /a", "add_ons_remove_all", ""),
        ("POST /a", "backup_and_drop", ""),
        ("POST /a", "cache.flush", ""),
        ("POST /flushdb", None, ""),
        ("POST /a", "discardDraft", ""),
        ("POST /a", "moveToTrash", ""),
        ("POST /a", "factoryReset", ""),
        ("POST /sessions/{id}/expire", None, ""),
        ("POST /a", "Pods_Evict", ""),
        ("POST /a", "DeregisterImage", ""),
        ("POST /a", "delUser", ""),
        ("POST /a", "tearDownStack", ""),
        ("POST /a", "cache_op", "Flushes the cache"),
        ("GET /a", "clearCache", ""),
        ("GET /users/{id}/delete", "delete_user_users__id__delete_get", "Delete User"),
        ("GET /a", "getUserDelete", "Delete a user"),
    ],
)
def test_an_operation_that_destroys_is_a_delete_wherever_the_verb_stands(route, name, summary):
    tool = tool_for(route, name, summary)
    assert (tool.effect, tool.guards.confirm) == ("delete", True)


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("POST /users/deleted/{id}", "restoreUser", "Restore a deleted user"),
        ("POST /a", "undoDelete", ""),
        ("POST /a", "unbanUser", "Remove a ban"),
        ("POST /a", "repoUnDismissReview", "Cancel to dismiss a review"),
        ("POST /delete-requests", "createDeleteRequest", ""),
        ("POST /repos/empty", "createEmptyRepo", "Empty repository"),
        ("PUT /purge-schedule", "updatePurgeSchedule", "Purge schedule"),
        ("PUT /a", "stopPurge", ""),
        ("POST /repos/empty", None, "Create an empty repository"),
        ("POST /a", "drop_shipment_create", "Create a drop shipment"),
        ("PUT /vms/{id}/delete-protection", "protect", "Enable delete protection"),
        ("PUT /a", "purge_policy_update", "Update the purge policy"),
        ("PUT /a", "vms_set_delete_protection", ""),
        ("POST /a", "list_empty_rooms", ""),
        ("POST /a", "soft_delete_undo", ""),
        ("POST /users/{id}/restore", "soft_delete_restore", ""),
        ("POST /a", "restore_soft_delete", "Restore a deleted user"),
        ("POST /drag-and-drop", "drag_and_drop", "Drag and drop an element"),
        ("POST /a", "dropOffParcel", ""),
        ("POST /kill-switch", "killSwitchOn", ""),
        ("POST /password/reset", None, ""),
        ("POST /a", "resetUserPassword", "Reset a password"),
        ("POST /a", "trash_item_restore", ""),
        ("POST /a", "restoreFromTrash", ""),
        ("POST /a", "searchTrash", ""),
        ("PUT /a", "setExpireTime", ""),
        ("POST /a", "previewDelete", ""),
        ("POST /a", "createCleanupPolicy", ""),
        ("POST /a", "cambiar_estado_del_pedido", ""),
        ("POST /terminals", "newTerminal", "Terminal clearance"),
        ("POST /trash/delete/items", "moveItems", "Move items that were to be deleted"),
    ],
)
def test_one_that_only_names_a_deletion_stays_a_write(route, name, summary):
    assert tool_for(route, name, summary).effect == "write"


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("GET /cancel-reasons", "listCancelReasons", "Cancel reasons"),
        ("GET /purge/{id}", "purge_status_get", ""),
        ("GET /guilds/prune", "preview_prune_guild", ""),
        ("GET /queue/empty", "isEmpty", ""),
        ("GET /drop-off-points", "dropOffPoints", "Drop-off points near an address"),
        ("GET /trash", None, ""),
        ("GET /cleanup", "cleanup", ""),
        ("GET /flush-interval", "flush_interval", ""),
        ("GET /purge", "purges", "Get the purges of a zone"),
    ],
)
def test_a_get_about_deletions_stays_a_read(route, name, summary):
    assert tool_for(route, name, summary).effect == "read"


@pytest.mark.parametrize(
    ("route", "name", "summary", "effect"),
    [
        ("GET /sms/send", "smsGet", "", "write"),
        ("GET /sms", "getSms", "Send a text message", "write"),
        ("GET /a", "rebootServer", "", "write"),
        ("GET /servers/{id}/stop", "stopServer", "", "write"),
        ("GET /dialog", "dialog", "Opens a dialog", "write"),
        ("GET /servers/{id}/reboot", "getRebootProgress", "", "read"),
        ("GET /retry-policy", "retryPolicy", "", "read"),
        ("GET /stop/{id}", "stopTimes", "", "read"),
        ("GET /updates/check", "updateCheck", "", "read"),
        ("GET /report", "getReport", "Creates a PDF", "read"),
        ("GET /report", "report", "Enables a user to see the totals", "read"),
    ],
)
def test_a_get_is_a_write_only_if_its_words_give_an_order(route, name, summary, effect):
    assert tool_for(route, name, summary).effect == effect


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("POST /a", "read_flow_runs", ""),
        ("POST /a", "paginate_flows", ""),
        ("POST /a", "count_flows", ""),
        ("POST /a", "read_saved_searches", ""),
        ("POST /a", "users.list", ""),
        ("POST /a", "searchCatalog", ""),
        ("POST /a", "repoGetFileContents", ""),
        ("POST /search", None, ""),
        ("POST /databases/{id}/query", "post-database", ""),
        ("POST /templates/validate", None, ""),
        ("POST /a", "purchaseSearch", "Purchase search"),
        ("POST /query", None, "Run a query"),
        ("POST /a", "postValidators", "Get validators from state"),
    ],
)
def test_a_post_that_looks_like_a_read_is_proposed_and_stays_a_write(route, name, summary):
    tool = tool_for(route, name, summary)
    assert (looks_like_a_read(tool), tool.effect) == (True, "write")


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("POST /a", "mark_read_threads", ""),
        ("POST /a", "notifications_read", ""),
        ("POST /a", "readNotifications", ""),
        ("POST /a", "read_and_update", ""),
        ("POST /a", "getOrCreateUser", ""),
        ("POST /a", "getNextInvoiceNumber", ""),
        ("POST /checkout", "checkout", ""),
        ("POST /a", "list_add", ""),
        ("POST /a", "list_join", ""),
        ("POST /a", "applyToReadMe", ""),
        ("POST /mailing-list", None, ""),
        ("POST /saved-search", None, ""),
        ("POST /search", "saveSearch", ""),
        ("POST /query", None, "Create a query"),
        ("POST /lists/{list}", "PostListsList", ""),
        ("POST /a", "sell", "List an item for sale"),
        ("POST /tickets/{id}/validate", None, ""),
        ("POST /labels", "getShippingLabel", "Purchase a shipping label"),
        ("POST /labels", "getShippingLabel", "Buys shipping label"),
        ("POST /numbers", "findNumber", "Rent a number"),
        ("POST /market/list", "listItemForSale", "List an item for sale"),
    ],
)
def test_a_post_that_may_change_something_does_not_look_like_a_read(route, name, summary):
    assert not looks_like_a_read(tool_for(route, name, summary))


def is_destructive(route, name, summary="", **override):
    method, path = route.split()
    operation = {"operationId": name, "description": summary}
    spec = document({path: {method.lower(): operation}})
    catalog = loaded(spec, tools={"override": {"*": override}}).catalog
    [tool] = catalog.operations.values()
    return catalog.definition(tool)["annotations"]["destructiveHint"]


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("GET /issues", "listIssues", ""),
        ("POST /issues", "createIssue", ""),
        ("POST /orders/{id}/comments", "addComment", ""),
        ("POST /orders/{id}/notes", "createOrderNote", ""),
        ("POST /customers", "PostCustomers", "Creates a new customer object."),
        ("POST /projects/", "projects_create", ""),
        ("POST /pins.add", None, ""),
        ("POST /documents", "createDocument", ""),
        ("POST /organizations", "createOrganization", ""),
    ],
)
def test_a_read_or_a_write_that_is_known_to_add_is_not_destructive(route, name, summary):
    assert is_destructive(route, name, summary) is False


@pytest.mark.parametrize(
    ("route", "name", "summary"),
    [
        ("PUT /pages/{id}/labels", "addLabel", ""),
        ("PATCH /pages", "createPage", ""),
        ("POST /a", "createPayment", ""),
        ("POST /refunds", "PostRefunds", "Create a refund."),
        ("POST /credit-notes", "createCreditNote", ""),
        ("POST /a", "sendEmail", ""),
        ("POST /a", "createMessage", ""),
        ("POST /sms", "createSms", ""),
        ("POST /faxes", "createFax", ""),
        ("POST /a", "createDisbursement", ""),
        ("POST /erasures", "add", ""),
        ("POST /a", "createRemittance", ""),
        ("POST /a", "createRollback", ""),
        ("POST /purges", "createPurgeForZone", ""),
        ("POST /a", "createOrUpdate", ""),
        ("POST /a", "upsert", ""),
        ("POST /pages", "createPage", "Makes a page. One of that name is replaced."),
        ("POST /customers/{id}", "PostCustomersCustomer", ""),
        ("POST /users/{id}/activate/", "users_activate_create", ""),
        ("POST /a", "add_ons_activate", ""),
        ("POST /a", "enableAutoAdd", ""),
        ("POST /a", "frobnicate", ""),
    ],
)
def test_a_write_that_overwrites_sends_pays_or_is_unknown_is_destructive(route, name, summary):
    assert is_destructive(route, name, summary) is True


@pytest.mark.parametrize(
    ("route", "name", "override", "expected"),
    [
        ("POST /a", "frobnicate", {"destructive": False}, False),
        ("POST /a", "frobnicate", {"effect": "read"}, False),
        ("POST /a", "createIssue", {"effect": "write"}, False),
        ("POST /a", "createIssue", {"destructive": True}, True),
        ("POST /a", "createIssue", {"effect": "delete"}, True),
        ("GET /a", "frobnicate", {"effect": "write"}, True),
        ("DELETE /a", "deleteIssue", {"effect": "write"}, True),
        ("DELETE /a", "deleteIssue", {"destructive": False}, True),
    ],
)
def test_the_hint_follows_an_override(route, name, override, expected):
    assert is_destructive(route, name, **override) is expected
