use super::*;

#[test]
fn only_this_machine_bypasses_the_proxy() {
    let local = |host: &str| is_this_machine(&format!("http://{host}:8080/v1").parse().unwrap());
    for host in ["localhost", "LocalHost.", "a.localhost", "127.0.0.1", "127.8.9.1", "[::1]", "0.0.0.0"] {
        assert!(local(host), "{host}");
    }
    for host in ["example.com", "localhost.example.com", "notlocalhost", "192.0.2.1", "[2001:db8::1]"] {
        assert!(!local(host), "{host}");
    }
}

#[test]
fn cryptography_is_not_chosen_for_the_whole_process() {
    tls(false).unwrap();
    assert!(CryptoProvider::get_default().is_none());
}
