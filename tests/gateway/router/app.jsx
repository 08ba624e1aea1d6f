// A shop with a real router, for the tracker's tests.
import { createRoot } from "react-dom/client";
import { Link, Navigate, RouterProvider, createBrowserRouter, useNavigate, useSearchParams } from "react-router";

const root = document.querySelector("#root");

function Results() {
  const navigate = useNavigate();
  return (
    <ol data-esltr-search={root.dataset.id}>
      <li data-esltr-doc="001">
        <Link to="/app/old/001">By link</Link>
      </li>
      <li data-esltr-doc="002">
        <button data-esltr-click onClick={() => navigate("/app/product/002")}>By button</button>
      </li>
    </ol>
  );
}

function Product() {
  const [, choose] = useSearchParams();
  return <button onClick={() => choose({ size: "large" }, { replace: true })}>Large</button>;
}

const router = createBrowserRouter([
  { path: "/app", element: <Results /> },
  { path: "/app/old/001", element: <Navigate to="/app/product/001" replace /> },
  { path: "/app/product/:id", element: <Product /> },
]);
createRoot(root).render(<RouterProvider router={router} />);
