"""An MCP server for the shop's stock, which it counts afresh each time it starts."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("warehouse", log_level="WARNING")
stock = {"kettle": 40, "lamp": 12, "chair": 3}


@server.tool()
def stock_level(item: str) -> int:
    """How many of an item are in stock: kettle, lamp or chair."""
    if item not in stock:
        raise ToolError(f"There is no {item}")
    return stock[item]


@server.tool()
def reserve_stock(item: str, quantity: int) -> str:
    """Set items aside, to replace a customer's."""
    if not 0 < quantity <= stock_level(item):
        raise ToolError(f"Between 1 and {stock[item]} can be reserved")
    stock[item] -= quantity
    return f"Reserved {quantity}. {stock[item]} are left."


if __name__ == "__main__":
    server.run()
