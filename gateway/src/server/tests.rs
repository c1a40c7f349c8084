use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test]
async fn a_connection_whose_headers_never_end_is_closed() {
    let (listener, address) = listen(([127, 0, 0, 1], 0).into(), &ApiOptions::default()).unwrap();
    let mut connections = Connections::new(Router::new());
    connections.http.header_read_timeout(Duration::from_millis(50));
    tokio::spawn(async move { connections.accept(listener).await });

    let mut client = TcpStream::connect(address).await.unwrap();
    client.write_all(b"GET /health HTTP/1.1\r\nHost: loc").await.unwrap();
    let closed = timeout(HEADER_TIMEOUT / 2, client.read(&mut [0; 64])).await;
    assert_eq!(closed.unwrap().unwrap(), 0);
}
