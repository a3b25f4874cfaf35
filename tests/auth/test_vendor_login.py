import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote_plus

import pytest

from support.issuers import CLIENT, Signer, log_in_at_provider, oidc_login, oidc_provider
from support.recorder import Reply
from support.running import free_port
from support.sign_in import browser, error_of, query_of, secret, way_back
from support.vendor import ALICE, BOB


def test_vendor_login(deploy, upstream, tmp_path, later):
    port = free_port()
    with oidc_provider(tmp_path, f"http://127.0.0.1:{port}/oauth/callback") as provider:

        def as_the_provider_says(request):
            sent = secret(request.headers["Authorization"])
            answer = browser().get(f"{provider}/me", headers={"Authorization": sent})
            return Reply(answer.json(), answer.status_code)

        upstream.reply = as_the_provider_says
        site = deploy(oidc_login(provider), port=port)
        app = site.app()
        assert "password" not in app.authorize().text.partition("<main>")[2]
        leaving = app.consent(scope="read").headers["location"]
        assert leaving.startswith(f"{provider}/auth?") and query_of(leaving)["state"] != app.state
        callback = log_in_at_provider(leaving, "carol", app.http)
        secret(query_of(callback)["code"]), secret(query_of(callback)["state"])
        back = query_of(app.http.get(callback))
        assert (back["state"], back["iss"]) == (app.state, site.base)
        assert query_of(app.http.get(callback)) == back
        tokens = app.redeem(back["code"]).json()
        assert tokens["scope"] == "read"
        assert site.client(tokens["access_token"]).call("whoami").data == {"sub": "carol"}

        # The provider now knows this browser, and still our page comes first.
        assert app.authorize().status_code == 200
        forwarded = site.app().consent().headers["location"]
        refused = app.http.get(log_in_at_provider(forwarded, "carol", app.http))
        assert (refused.status_code, way_back(refused)) == (400, None)

        later(3600)
        tokens = app.refresh(tokens).json()
        assert site.client(tokens["access_token"]).call("whoami").data == {"sub": "carol"}
        first, renewed = (request.headers["Authorization"] for request in upstream.requests)
        assert first != renewed

        basic = tuple(map(quote_plus, CLIENT.values()))
        form = {"token": renewed.removeprefix("Bearer ")}
        browser().post(f"{provider}/token/revocation", data=form, auth=basic).raise_for_status()
        later(3600)
        assert error_of(app.refresh(tokens)) == (400, "invalid_grant")


def test_only_the_providers_answer_to_this_very_login_counts(deploy, mock, come_back):
    mock.metadata["authorization_response_iss_parameter_supported"] = True
    app = deploy(oidc_login(mock.url)).app()
    wrong = [
        {"answer": {"iss": "https://elsewhere.example"}},
        {"answer": {"iss": ""}},
        {"answer": {"state": "other"}},
        {"signer": Signer(kid=mock.signers[0].kid)},
        {"iss": "https://elsewhere.example"},
        {"aud": "other"},
        {"aud": ["transom", "other"], "azp": "other"},
        {"exp": time.time() - 61},
        {"nonce": "other"},
        {"nonce": None},
    ]
    assert [come_back(app, **change).status_code for change in wrong] == [400] * len(wrong)
    assert query_of(come_back(app, {"error": "access_denied"}))["error"] == "access_denied"
    assert query_of(come_back(app, {"error": "invalid_scope"}))["error"] == "server_error"
    assert "code" in query_of(come_back(app))


@pytest.mark.parametrize(("error", "is_shown"), [("invalid_scope", False), ("unauthorized", True)])
def test_a_providers_reason_that_only_the_vendor_can_act_on_goes_to_the_log(
    deploy, mock, come_back, caplog, error, is_shown
):
    app = deploy(oidc_login(mock.url)).app()
    page = come_back(app, {"error": error, "error_description": "Rule 7 applies"})
    assert "The fault is on our side" in page.text
    assert ("Rule 7 applies" in page.text) == is_shown
    assert "Rule 7 applies" in caplog.text


def test_one_worker_renews_the_providers_tokens(store_url, deploy, mock, come_back, later):
    workers = [deploy(oidc_login(mock.url))]
    workers.append(deploy(oidc_login(mock.url), beside=workers[0]))
    app = workers[0].app()
    token = app.redeem(query_of(come_back(app))["code"]).json()["access_token"]

    later(600)
    mock.answers["/token"] = Reply({}, 503)
    assert workers[0].status(token) == 503

    def slowly(_):
        time.sleep(0.3)
        return Reply(
            {"access_token": BOB, "refresh_token": secret("next-refresh"), "expires_in": 600}
        )

    mock.answers["/token"] = slowly
    with ThreadPoolExecutor(6) as pool:
        seen = list(pool.map(lambda site: site.client(token).call("whoami").data, workers * 3))
    assert seen == [{"id": "bob"}] * 6

    later(600)
    mock.answers["/token"] = Reply({"error": "invalid_grant"}, 400)
    assert [site.status(token) for site in workers] == [401, 401]
    used = [form["refresh_token"] for form in mock.forms("/token")[1:]]
    assert used == ["first-refresh-token", "first-refresh-token", "next-refresh"]


def test_a_token_that_the_api_refuses_is_renewed_early(deploy, mock, come_back, vendor):
    site = deploy(oidc_login(mock.url))
    app = site.app()
    client = site.client(app.redeem(query_of(come_back(app))["code"]).json()["access_token"])
    del vendor.accounts[ALICE]
    mock.answers["/token"] = Reply({"access_token": BOB})
    assert client.call("whoami").data == {"id": "bob"}


def test_with_the_service_credential_a_login_only_names_the_account(deploy, mock, come_back):
    site = deploy(oidc_login(mock.url, upstream="service", grant_scopes=["read"]))
    app = site.app()
    tokens = app.redeem(query_of(come_back(app))["code"]).json()
    assert tokens["scope"] == "read"
    assert site.client(tokens["access_token"]).call("whoami").data == {"id": "service"}
    assert deploy(oidc_login(mock.url), beside=site).status(tokens["access_token"]) == 401
