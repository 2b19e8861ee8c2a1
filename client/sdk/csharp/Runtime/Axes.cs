#nullable enable

using System;
using System.Numerics;

namespace Evershard
{
    /// <summary>Converts between the server's axes, which are right-handed with y up as glTF's are, and an engine's.</summary>
    public sealed class Axes
    {
        private readonly Vector3 _signs;

        /// <summary>Turns the engine's forward to the server's x.</summary>
        private readonly Quaternion _forward;

        private Axes(Vector3 signs, Vector3 forward)
        {
            _signs = signs;
            _forward = Quaternion.CreateFromAxisAngle(Vector3.UnitY, MathF.PI / 2 * signs.X * forward.Z);
        }

        /// <summary>Left-handed, and models look along z. It mirrors x, as Unity does when it imports a level.</summary>
        public static Axes Unity { get; } = new(new Vector3(-1, 1, 1), Vector3.UnitZ);

        /// <summary>The server's own, but models look against z.</summary>
        public static Axes Godot { get; } = new(Vector3.One, -Vector3.UnitZ);

        /// <summary>A place or a direction, from the engine's axes.</summary>
        public Vector3 ToServer(Vector3 vector) => vector * _signs;

        /// <summary>A place or a direction, from the server's axes.</summary>
        public Vector3 ToEngine(Vector3 vector) => vector * _signs;

        /// <summary>A pose's rotation, as that of a model which looks the engine's way.</summary>
        public Quaternion ToEngine(Quaternion rotation) => Mirror(rotation) * _forward;

        /// <summary>The rotation of a model which looks the engine's way, as a pose's.</summary>
        public Quaternion ToServer(Quaternion rotation) => Mirror(rotation * Quaternion.Conjugate(_forward));

        private Quaternion Mirror(Quaternion rotation)
        {
            // A mirror also reverses the sense of a turn.
            var axis = new Vector3(rotation.X, rotation.Y, rotation.Z) * _signs * (_signs.X * _signs.Y * _signs.Z);
            return new Quaternion(axis, rotation.W);
        }
    }
}
