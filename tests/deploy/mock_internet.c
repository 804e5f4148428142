#include "tests/deploy/mock_internet.h"

#include "tests/support/name_server.h"
#include "tests/support/network.h"
#include "tests/support/web_server.h"

#define SITE "93.184.216.34"
#define MODEL "93.184.216.40"

struct mock_internet create_mock_internet(void)
{
	return create_mock_internet_with_model("web_site.py");
}

struct mock_internet create_mock_internet_with_model(const char *model_script)
{
	static const struct dns_record names[] = { { PUBLIC_SITE, .addresses = SITE },
						   { "api.example.com", .addresses = MODEL },
						   { 0 } };
	struct mock_internet outside = { .authority = create_certificate_authority() };
	assert_true(enter_private_network());
	start_name_server_at("127.0.0.1", names);
	start_web_server(SITE, 443, nullptr);
	outside.model_log =
		start_mock_script(model_script, MODEL, 443,
				  create_certificate(outside.authority, "DNS:api.example.com", 1));
	const char *script = "ip link add nowhere type veth peer name void; ip link set nowhere "
			     "up; ip link set void up;"
			     "ip route add default dev nowhere; iptables -t mangle -N OUTSIDE;"
			     "iptables -t mangle -A OUTSIDE; iptables -t mangle -A POSTROUTING -o "
			     "nowhere -j OUTSIDE;"
			     "for address in " SITE " " MODEL
			     " 169.254.169.254 168.63.129.16 10.0.0.1 172.16.0.1"
			     " 192.168.0.1 100.64.0.1; do ip address replace $address dev lo;"
			     " iptables -t mangle -A PREROUTING -d $address -j OUTSIDE; done";
	assert_status(RUN("sh", "-ec", script), 0);
	return outside;
}

unsigned long count_external_packets(void)
{
	const char *count =
		get_output(RUN("sh", "-c", "iptables -t mangle -nvxL OUTSIDE | tail -n 1"));
	return strtoul(count, nullptr, 10) + count_dns_queries();
}
